#include "onnx/builder/operands.hpp"

#include <algorithm>
#include <cmath>

#include "ir/rounding.hpp"
#include "onnx/builder/builder.hpp"
#include "onnx/builder/checks.hpp"

namespace onnx2expr::graph {
namespace {

ElementType common_type(ElementType left, ElementType right) {
  if (left == right) return left;
  if (left == ElementType::String || right == ElementType::String) {
    invalid("cannot combine {} and {} values", to_string(left), to_string(right));
  }
  if (is_floating(left) != is_floating(right)) return is_floating(left) ? left : right;
  if (is_floating(left))
    return left == ElementType::Double || right == ElementType::Double ? ElementType::Double
                                                                       : ElementType::Float;
  if (Range::of(left).is_inside(Range::of(right))) return right;
  return Range::of(right).is_inside(Range::of(left)) ? left : ElementType::Int64;
}

Value as_value(const Operand& operand, const Value& other) {
  if (operand.value) return operand.value;
  const double number = operand.number;
  ElementType type = other.type();
  if (!is_floating(type)) {
    const bool is_whole = std::isfinite(number) && number == std::floor(number);
    if (!is_whole) type = ElementType::Float;
    if (is_whole && !Range::between(number, number).is_inside(Range::of(type))) type = ElementType::Int64;
  }
  return other.builder().scalar(type, number);
}

}  // namespace

std::pair<Value, Value> unify(const Operand& left, const Operand& right) {
  const Value first = as_value(left, right.value);
  const Value second = as_value(right, left.value);
  const ElementType type = common_type(first.type(), second.type());
  if (type == ElementType::String) return {hashed(first), hashed(second)};
  return {retype(first, type), retype(second, type)};
}

ElementType arithmetic_type(ElementType type) {
  check(type != ElementType::String, "expected numbers, but found strings");
  return type == ElementType::Bool ? ElementType::Int64 : type;
}

Expr aligned(const Value& value, const Shape& shape, ir::CellType cell) {
  if (const std::optional<double> number = value.uniform()) return value.builder().pool().number(*number);
  const int rank = static_cast<int>(shape.size());
  const int offset = rank - value.rank();
  const Expr cells = has_variable_axis(shape) ? without_units(value.compact()) : value.compact();
  ir::Names dropped;
  ir::Names kept;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const bool is_kept = value.builder().axes().meet(value.shape()[axis], shape[offset + axis]);
    if (!cells.type().has(ir::axis_name(axis, value.rank()))) continue;
    if (is_kept) {
      kept.push_back(ir::axis_name(offset + axis, rank));
    } else {
      dropped.push_back(ir::axis_name(axis, value.rank()));
    }
  }
  return ir::cell_cast(ir::rename_all(ir::reduce(cells, ir::Aggregator::Sum, dropped), kept), cell);
}

Value expanded(Builder& builder, ElementType type, const Shape& shape, Expr expression, const Range& range) {
  const int rank = static_cast<int>(shape.size());
  if (has_variable_axis(shape)) return builder.wrap(type, shape, without_units(expression), range);
  if (expression.type().rank() == rank) return builder.wrap(type, expression, range);
  const auto cell = [&](const Indices& index) {
    ir::Address address;
    for (int axis = 0; axis < rank; ++axis) {
      std::string name = ir::axis_name(axis, rank);
      if (expression.type().has(name)) address.emplace_back(std::move(name), index[axis]);
    }
    return ir::peek(expression, std::move(address));
  };
  return builder.generate(type, shape, cell, range, true);
}

Expr without_units(Expr cells) {
  ir::Names units;
  for (const auto& [name, size] : cells.type().mapped_or_indexed_dimensions()) {
    if (size == 1) units.push_back(name);
  }
  return ir::reduce(cells, ir::Aggregator::Sum, units);
}

std::int64_t checked_sum(std::int64_t left, std::int64_t right) {
  std::int64_t total = 0;
  if (__builtin_add_overflow(left, right, &total))
    fail(ErrorKind::Limit, "the size {} + {} overflows", left, right);
  return total;
}

Value settled(const Value& value) {
  if (value.type() != ElementType::Float || value.rank() > 0 || value.uniform()) return value;
  return value.builder().wrap(ElementType::Float, ir::round_to_float(value.expr()), value.range());
}

}  // namespace onnx2expr::graph
