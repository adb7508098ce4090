#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

using ir::BinaryOp;
using ir::CellType;

/// A lambda over two aligned operands. A number goes into the body.
Expr join_aligned(Expr left, Expr right, const BinaryBody& body) {
  ir::Pool& pool = left.pool();
  if (left.is_scalar() && right.is_scalar()) return body(left, right);
  const bool left_is_number = left.is(ir::Kind::Number);
  if (!left_is_number && !right.is(ir::Kind::Number)) {
    return ir::join(left, right, body(pool.parameter(0), pool.parameter(1)));
  }
  const Expr cell = left_is_number ? body(left, pool.parameter(0)) : body(pool.parameter(0), right);
  return cell.is(ir::Kind::Number) ? cell : ir::map(left_is_number ? right : left, cell);
}

/// A lambda computes in double, and then stores in the cells of its operands: they must hold the result.
CellType cells_to_hold(const Value& operand, ElementType type, const Range& range) {
  if (cell_type(operand.type(), operand.range()) == CellType::Double) return CellType::Double;
  return cell_type(type, range.is_inside(Range::of(type)) ? range : Range::of(type));
}

/// The answer for every cell, if the ranges alone give it.
std::optional<double> decided(BinaryOp op, const Range& left, const Range& right) {
  if (left.maybe_nan || right.maybe_nan) return std::nullopt;
  if (op == BinaryOp::Equal || op == BinaryOp::NotEqual) {
    if (left.high >= right.low && right.high >= left.low) return std::nullopt;
    return op == BinaryOp::NotEqual ? 1 : 0;
  }
  const double answer = ir::apply(op, left.low, right.high);
  return answer == ir::apply(op, left.high, right.low) ? std::optional(answer) : std::nullopt;
}

/// The term that was added to a held value to give `x`, if it is a small one.
Value small_offset(const Value& x) {
  const Wide* wide = x.wide();
  if (wide == nullptr || wide->operands.empty() || wide->wraps || wide->step == Step::Multiply) return {};
  if (x.type() != ElementType::Int64 || !is_held(wide->operands[0]) || is_large(wide->operands[1])) return {};
  return wide->step == Step::Add ? wide->operands[1] : -wide->operands[1];
}

/// Whether the double of `x` may equal the other integer though `x` does not, or is not its nearest one.
bool needs_digits(const Value& x, const Value& other) {
  if (is_held(x) || !is_large(other)) return false;
  const bool is_below = is_held(other) && other.range().magnitude() < kExactInDouble;
  return !is_below || (x.wide() != nullptr && !has_digits(x));
}

Value compare(BinaryOp op, const Operand& left, const Operand& right) {
  auto [a, b] = unify(left, right);
  Builder& builder = a.builder();
  const Shape shape = broadcast_shape(a.shape(), b.shape());
  if (has_no_cells(shape)) return builder.full(ElementType::Bool, shape, 0);
  if (!is_floating(a.type())) {
    if (const auto answer = decided(op, exact_range(a), exact_range(b)))
      return builder.full(ElementType::Bool, shape, *answer);
  }
  if (needs_digits(a, b) || needs_digits(b, a)) {
    // `id + 1 < other` is `id - other < -1`, which doubles get right.
    if (const Value offset = is_held(b) ? small_offset(a) : Value())
      return compare(op, a.wide()->operands[0] - b, -offset);
    if (const Value offset = is_held(a) ? small_offset(b) : Value())
      return compare(op, a - b.wide()->operands[0], offset);
    return compare(op, ordering(a, b), 0);
  }
  if (!is_large(b)) {
    a = for_comparison(a);
  } else if (!is_large(a)) {
    b = for_comparison(b);
  }
  const CellType cell = cell_type(a.type(), a.range().hull(b.range()));
  const Expr result = ir::binary(op, aligned(settled(a), shape, cell), aligned(settled(b), shape, cell));
  return expanded(builder, ElementType::Bool, shape, result, {});
}

Expr select_aligned(Expr condition, Expr then_value, Expr else_value) {
  const auto taken_or = [&](Term other) {
    return join_aligned(condition, then_value, [&](Expr c, Expr a) { return choose(c, a, other); });
  };
  const auto untaken_or = [&](Term other) {
    return join_aligned(condition, else_value, [&](Expr c, Expr b) { return choose(c, other, b); });
  };
  if (condition.is_scalar() && then_value.is_scalar() && else_value.is_scalar()) {
    return choose(condition, then_value, else_value);
  }
  if (else_value.is(ir::Kind::Number)) return taken_or(else_value);
  if (then_value.is(ir::Kind::Number)) return untaken_or(then_value);
  // Adding -0.0 changes no number, not even a zero's sign.
  return taken_or(-0.0) + untaken_or(-0.0);
}

}  // namespace

Value equal(const Operand& left, const Operand& right) { return compare(BinaryOp::Equal, left, right); }
Value not_equal(const Operand& left, const Operand& right) {
  return compare(BinaryOp::NotEqual, left, right);
}
Value operator<(const Operand& left, const Operand& right) { return compare(BinaryOp::Less, left, right); }
Value operator<=(const Operand& left, const Operand& right) {
  return compare(BinaryOp::LessEqual, left, right);
}
Value operator>(const Operand& left, const Operand& right) { return compare(BinaryOp::Greater, left, right); }
Value operator>=(const Operand& left, const Operand& right) {
  return compare(BinaryOp::GreaterEqual, left, right);
}

// On 0 and 1 these are a product and a maximum, and Vespa vectorizes the product.
Value logical_and(const Value& left, const Value& right) {
  return retype(cast(left, ElementType::Bool) * cast(right, ElementType::Bool), ElementType::Bool);
}
Value logical_or(const Value& left, const Value& right) {
  return maximum(cast(left, ElementType::Bool), cast(right, ElementType::Bool));
}

Value select(const Value& condition, const Operand& then_value, const Operand& else_value) {
  Builder& builder = condition.builder();
  const bool has_value = then_value.value || else_value.value;
  const auto [a, b] =
      unify(has_value ? then_value : builder.scalar(ElementType::Float, then_value.number), else_value);
  const Shape shape = broadcast_shape(condition.shape(), broadcast_shape(a.shape(), b.shape()));
  if (has_no_cells(shape)) return builder.full(a.type(), shape, 0);
  if (const std::optional<double> always = condition.uniform())
    return broadcast_to(*always != 0 ? a : b, shape);
  return moved({a, b}, [&](const Values& sides) {
    const Range range = sides[0].range().hull(sides[1].range());
    const CellType cell = cell_type(sides[0].type(), range);
    const Expr result = select_aligned(aligned(cast(condition, ElementType::Bool), shape, cell),
                                       aligned(sides[0], shape, cell), aligned(sides[1], shape, cell));
    return expanded(builder, sides[0].type(), shape, result, range);
  });
}

Value map(const Value& x, ElementType type, const UnaryBody& body, const Range& range) {
  return join(
      x, x.builder().scalar(ElementType::Bool, 0), type, [&](Expr a, Expr) { return body(a); }, range);
}

Value join(const Value& left, const Value& right, ElementType type, const BinaryBody& body,
           const Range& range) {
  Builder& builder = left.builder();
  const Shape shape = broadcast_shape(left.shape(), right.shape());
  if (has_no_cells(shape)) return builder.full(type, shape, 0);
  Expr first = aligned(left, shape, cells_to_hold(left, type, range));
  Expr second = aligned(right, shape, cells_to_hold(right, type, range));
  // Beside float cells, Vespa would round a scalar that needs a double.
  const auto is_wide_scalar = [](const Value& value, Expr side) {
    return side.is_scalar() && !side.is(ir::Kind::Number) &&
           cell_type(value.type(), value.range()) == CellType::Double;
  };
  if (is_wide_scalar(left, first)) second = ir::cell_cast(second, CellType::Double);
  if (is_wide_scalar(right, second)) first = ir::cell_cast(first, CellType::Double);
  return expanded(builder, type, shape, join_aligned(first, second, body), range);
}

}  // namespace onnx2expr::graph
