#include "ir/build.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/definition.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::ir {
namespace {

Expr make(Kind kind, auto op, const Type& type, std::initializer_list<Expr> operands,
          const Names& names = {}) {
  return operands.begin()->pool().make(kind, static_cast<std::uint8_t>(op), type, operands, names);
}

Type decayed(const Type& type) {
  return type.cell() == decay(type.cell()) ? type : type.with_cell(CellType::Float);
}

void require_scalar(Expr value, std::string_view role) {
  if (!value.is_scalar())
    fail(ErrorKind::BadExpression, "{} must be a scalar, but is {}", role, to_string(value.type()));
}

void require_dimension(const Type& type, const std::string& name, std::string_view action) {
  if (!type.has(name))
    fail(ErrorKind::BadExpression, "cannot {} {}: {} has no such dimension", action, name, to_string(type));
}

void require_lambda(Expr body, int parameter_count) {
  for (const Expr node : postorder({&body, 1})) {
    const bool is_foreign = node.is(Kind::Feature) || node.is(Kind::Index) ||
                            (node.is(Kind::Parameter) && node.number() >= parameter_count);
    if (is_foreign || !node.is_scalar()) {
      fail(ErrorKind::BadExpression, "a lambda can use only its own parameters and numbers");
    }
  }
}

bool is_parameter(Expr node, int position) { return node.is(Kind::Parameter) && node.number() == position; }

/// The type that is left, with the dimensions sorted for the node.
Type reduced(const Type& type, Names& dimensions) {
  for (const std::string& name : dimensions) require_dimension(type, name, "reduce");
  std::ranges::sort(dimensions);
  if (const auto twice = std::ranges::adjacent_find(dimensions); twice != dimensions.end()) {
    fail(ErrorKind::BadExpression, "cannot reduce {} twice", *twice);
  }
  return decayed(type.without(dimensions));
}

}  // namespace

Expr unary(UnaryOp op, Expr operand) {
  if (operand.is(Kind::Number)) return operand.pool().number(apply(op, operand.number()));
  return make(Kind::Unary, op, decayed(operand.type()), {operand});
}

Expr binary(BinaryOp op, Expr left, Expr right) {
  if (left.is_known() && right.is_known())
    return left.pool().number(apply(op, left.number(), right.number()));
  return make(Kind::Binary, op, join_type(left.type(), right.type()), {left, right});
}

Expr binary(BinaryOp op, Expr left, double right) { return binary(op, left, left.pool().number(right)); }
Expr binary(BinaryOp op, double left, Expr right) { return binary(op, right.pool().number(left), right); }

Expr balanced(BinaryOp op, std::span<const Expr> operands) {
  if (operands.size() == 1) return operands.front();
  const std::size_t half = (operands.size() + 1) / 2;
  const Expr left = balanced(op, operands.first(half));
  return binary(op, left, balanced(op, operands.subspan(half)));
}

Expr if_else(Expr condition, Expr then_value, Expr else_value) {
  require_scalar(condition, "the condition of if");
  if (then_value.type() != else_value.type()) {
    fail(ErrorKind::BadExpression, "the branches of if differ in type: {} and {}",
         to_string(then_value.type()), to_string(else_value.type()));
  }
  if (condition.is(Kind::Number)) return condition.number() != 0 ? then_value : else_value;
  return make(Kind::If, 0, then_value.type(), {condition, then_value, else_value});
}

Expr in(Expr operand, std::span<const Expr> members) {
  std::vector<Expr> operands{operand};
  for (const Expr member : members) {
    if (!member.is_known()) {
      fail(ErrorKind::BadExpression, "the members of a set must be numbers or strings");
    }
    operands.push_back(member);
  }
  if (operand.is_known()) {
    return operand.pool().number(std::ranges::contains(members, operand.number(), &Expr::number) ? 1 : 0);
  }
  return operand.pool().make(Kind::In, 0, decayed(operand.type()), operands);
}

Expr map(Expr operand, Expr body) {
  require_lambda(body, 1);
  if (operand.is_scalar()) return substitute_parameters(body, {&operand, 1});
  if (body.is(Kind::Unary) && is_parameter(body[0], 0)) return unary(body.unary_op(), operand);
  return make(Kind::Map, 0, decayed(operand.type()), {operand, body});
}

Expr join(Expr left, Expr right, Expr body) {
  require_lambda(body, 2);
  if (left.is_scalar() && right.is_scalar()) return substitute_parameters(body, std::array{left, right});
  if (body.is(Kind::Binary) && is_parameter(body[0], 0) && is_parameter(body[1], 1)) {
    return binary(body.binary_op(), left, right);
  }
  return make(Kind::Join, 0, join_type(left.type(), right.type()), {left, right, body});
}

Expr merge(Expr left, Expr right, Expr body) {
  if (left.type().mapped_or_indexed_dimensions() != right.type().mapped_or_indexed_dimensions())
    fail(ErrorKind::BadExpression, "merge needs the same dimensions on both sides");
  if (left.type().is_dense()) return join(left, right, body);
  require_lambda(body, 2);
  return make(Kind::Merge, 0, join_type(left.type(), right.type()), {left, right, body});
}

Expr map_subspaces(Expr operand, Expr body) {
  Dimensions dimensions = operand.type().mapped_part().mapped_or_indexed_dimensions();
  dimensions.append_range(body.type().dimensions());
  const CellType cell = body.is_scalar() ? decay(operand.type().cell()) : body.type().cell();
  return make(Kind::Subspaces, 0, Type(cell, std::move(dimensions)), {operand, body});
}

Expr filter_subspaces(Expr operand, Expr body) {
  return make(Kind::Filter, 0, operand.type(), {operand, body});
}

Expr reduce(Expr operand, Aggregator aggregator, Names dimensions) {
  if (dimensions.empty()) return operand;
  const Type type = reduced(operand.type(), dimensions);
  return make(Kind::Reduce, aggregator, type, {operand}, dimensions);
}

Expr rename(Expr operand, const Renaming& renaming) {
  Names names = operand.type().names();
  for (const auto& [from, to] : renaming) {
    require_dimension(operand.type(), from, "rename");
    names[operand.type().axis_of(from)] = to;
  }
  return rename_all(operand, names);
}

Expr rename_all(Expr operand, const Names& names) {
  Dimensions dimensions = operand.type().mapped_or_indexed_dimensions();
  if (names.size() != dimensions.size()) {
    fail(ErrorKind::BadExpression, "cannot give {} names to {}", names.size(), to_string(operand.type()));
  }
  if (std::ranges::equal(names, dimensions, {}, {}, &Dimension::name)) return operand;
  for (std::size_t axis = 0; axis < names.size(); ++axis) dimensions[axis].name = names[axis];
  return make(Kind::Rename, 0, Type(operand.type().cell(), std::move(dimensions)), {operand}, names);
}

Expr concat(Expr left, Expr right, const std::string& dimension) {
  return make(Kind::Concat, 0, concat_type(left.type(), right.type(), dimension), {left, right}, {dimension});
}

Expr cell_cast(Expr operand, CellType cell) {
  if (operand.is_scalar() || operand.type().cell() == cell) return operand;
  return make(Kind::CellCast, 0, operand.type().with_cell(cell), {operand});
}

Expr cell_order(Expr operand, Aggregator first) {
  if (first != Aggregator::Max && first != Aggregator::Min) {
    fail(ErrorKind::BadExpression, "cell_order takes max or min, not {}", spelling(first));
  }
  if (operand.is_scalar()) return operand.pool().number(0);
  return make(Kind::CellOrder, first, decayed(operand.type()), {operand});
}

Expr generate(const Type& type, Expr body) {
  require_scalar(body, "the body of a generate");
  return type.is_scalar() ? body : make(Kind::Generate, 0, type, {body});
}

Expr fill(Pool& pool, const Type& type, double value) { return generate(type, pool.number(value)); }

Expr literal(const Type& type, std::span<const Expr> cells) {
  if (cells.empty()) fail(ErrorKind::BadExpression, "{} needs cells, but there are none", to_string(type));
  return literal(cells[0].pool(), type, cells, {});
}

Expr literal(Pool& pool, const Type& type, std::span<const Expr> cells, const Names& labels) {
  Shape shape = type.dense_part().shape();
  if (!type.is_dense()) shape.insert(shape.begin(), std::ssize(labels) / type.mapped_part().rank());
  if (std::ssize(cells) != cell_count(shape)) {
    fail(ErrorKind::BadExpression, "{} needs {} cells, but there are {}", to_string(type), cell_count(shape),
         cells.size());
  }
  for (const Expr cell : cells) require_scalar(cell, "a cell of a tensor literal");
  if (type.is_scalar()) return cells[0];
  if (!std::ranges::all_of(cells, [](Expr cell) { return cell.is(Kind::Number); })) {
    return pool.make(Kind::Literal, 0, type, cells, labels);
  }
  Tensor numbers(ElementType::Double, shape);
  std::ranges::transform(cells, numbers.mutable_cells<double>().begin(),
                         [&](Expr cell) { return as_cell(cell.number(), type.cell()); });
  return pool.constant(type, numbers.labelled(labels));
}

Expr peek(Expr tensor, Address address) {
  if (address.empty()) return tensor;
  for (const auto& [name, index] : address) require_dimension(tensor.type(), name, "peek");
  // Deployment would write a peek of a peek as text that cannot be parsed.
  if (tensor.is(Kind::Peek)) {
    address.append_range(address_of(tensor.names(), tensor.operands().subspan(1)));
    tensor = tensor[0];
  }
  std::ranges::sort(address, {}, &Address::value_type::first);
  Names names;
  std::vector<Expr> operands{tensor};
  bool is_outside = false;
  for (auto [name, index] : address) {
    require_scalar(index, "an index");
    if (!names.empty() && names.back() == name)
      fail(ErrorKind::BadExpression, "an address has {} twice", name);
    if (index.is(Kind::Number) && !tensor.type().has_mapped(name)) {
      is_outside |=
          !(index.number() > -1 && index.number() < static_cast<double>(tensor.type().size_of(name)));
      index = tensor.pool().number(std::fabs(std::trunc(index.number())));
    }
    names.push_back(name);
    operands.push_back(index);
  }
  const Type type = tensor.type().without(names);
  return is_outside && type.is_dense() ? fill(tensor.pool(), type, 0)
                                       : tensor.pool().make(Kind::Peek, 0, type, operands, names);
}

Address address_of(const Names& names, std::span<const Expr> indices) {
  Address address;
  for (std::size_t i = 0; i < names.size(); ++i) address.emplace_back(names[i], indices[i]);
  return address;
}

Expr contraction(Expr left, Expr right, Names summed) {
  if (summed.empty()) return left * right;
  const Type type = reduced(join_type(left.type(), right.type()), summed);
  return make(Kind::Contraction, 0, type, {left, right}, summed);
}

Type terms_type(Expr contraction) { return join_type(contraction[0].type(), contraction[1].type()); }

Expr view(const Type& type, Expr source, std::span<const Expr> indices) {
  if (type.is_scalar() || std::ranges::all_of(indices, &Expr::is_closed))
    return generate(type, peek(source, address_of(source.type().names(), indices)));
  std::vector<Expr> operands{source};
  operands.append_range(indices);
  return source.pool().make(Kind::View, 0, type, operands);
}

bool is_formula(Expr index) {
  return !index.uses_features() && std::ranges::all_of(postorder({&index, 1}), &Expr::is_scalar);
}

std::vector<Expr> indices_of(Pool& pool, const Type& type) {
  std::vector<Expr> indices;
  for (const Dimension& dimension : type.dimensions()) indices.push_back(pool.index(dimension.name));
  return indices;
}

Expr extreme(Expr operand, Aggregator aggregator, Names dimensions) {
  if (dimensions.empty()) return operand;
  const Type type = reduced(operand.type(), dimensions);
  return make(Kind::Extreme, aggregator, type, {operand}, dimensions);
}

Expr softmax(Expr operand, Names dimensions) {
  reduced(operand.type(), dimensions);
  const Expr node = make(Kind::Softmax, 0, decayed(operand.type()), {operand}, dimensions);
  return dimensions.empty() ? definition(node) : node;
}

Expr compound(CompoundOp op, Expr operand) {
  const Expr node = make(Kind::Compound, op, decayed(operand.type()), {operand});
  return operand.is(Kind::Number) ? definition(node) : node;
}

Expr gather(Expr table, Expr indices, const std::string& dimension) {
  const Type type =
      join_type(table.type().without({dimension}), indices.type()).with_cell(table.type().cell());
  return make(Kind::Gather, 0, type, {table, indices}, {dimension});
}

Expr lookup(Expr keys, Expr table, Expr fallback) {
  const Names hidden = keys.type().rank() > 1 ? table.type().mapped_part().names() : Names();
  return make(Kind::Lookup, 0, join_type(keys.type(), table.type()).without(hidden), {keys, table, fallback},
              hidden);
}

Expr with_operands(Expr original, std::span<const Expr> operands) {
  if (std::ranges::equal(operands, original.operands())) return original;
  switch (original.kind()) {
    case Kind::Unary: return unary(original.unary_op(), operands[0]);
    case Kind::Binary: return binary(original.binary_op(), operands[0], operands[1]);
    case Kind::If: return if_else(operands[0], operands[1], operands[2]);
    case Kind::In: return in(operands[0], operands.subspan(1));
    case Kind::Map: return map(operands[0], operands[1]);
    case Kind::Join: return join(operands[0], operands[1], operands[2]);
    case Kind::Merge: return merge(operands[0], operands[1], operands[2]);
    case Kind::Subspaces: return map_subspaces(operands[0], operands[1]);
    case Kind::Filter: return filter_subspaces(operands[0], operands[1]);
    case Kind::Reduce: return reduce(operands[0], original.aggregator(), original.names());
    case Kind::Rename: return rename_all(operands[0], original.names());
    case Kind::Concat: return concat(operands[0], operands[1], original.name());
    case Kind::CellCast: return cell_cast(operands[0], original.type().cell());
    case Kind::CellOrder: return cell_order(operands[0], original.aggregator());
    case Kind::Generate: return generate(original.type(), operands[0]);
    case Kind::Literal: return literal(original.pool(), original.type(), operands, original.names());
    case Kind::Peek: return peek(operands[0], address_of(original.names(), operands.subspan(1)));
    case Kind::Rounding: return round_to_float(operands[0]);
    case Kind::Contraction: return contraction(operands[0], operands[1], original.names());
    case Kind::View:
      return view(original.type().with_cell(operands[0].type().cell()), operands[0], operands.subspan(1));
    case Kind::Extreme: return extreme(operands[0], original.aggregator(), original.names());
    case Kind::Softmax: return softmax(operands[0], original.names());
    case Kind::Compound: return compound(original.compound_op(), operands[0]);
    case Kind::Gather: return gather(operands[0], operands[1], original.name());
    case Kind::Lookup: return lookup(operands[0], operands[1], operands[2]);
    case Kind::Forest: return original.pool().make(Kind::Forest, 0, {}, operands, {}, original.number());
    default: return original;
  }
}

}  // namespace onnx2expr::ir
