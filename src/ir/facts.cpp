#include "ir/facts.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/forest.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

using Known = std::unordered_map<Expr, Facts>;

Facts either(const Facts& first, const Facts& second) {
  return {first.range.hull(second.range), first.are_floats && second.are_floats,
          first.are_whole && second.are_whole};
}

Facts of_number(double number) {
  return {Range::exactly(number), is_float(number), number == std::floor(number)};
}

Range in_cells(const Range& range, CellType cell) {
  return cell > CellType::Float ? Range{}
                                : Range{as_cell(range.low, cell), as_cell(range.high, cell), range.maybe_nan};
}

/// Stopping at the others keeps a walk away from weights.
bool follows_from_operands(Expr node) {
  return !node.ends_in_lambda() && !node.is(Kind::Contraction) && !node.is(Kind::Softmax) &&
         !node.is(Kind::Forest);
}

Facts of_unary(UnaryOp op, const Facts& operand) {
  const bool makes_whole = gives_truth(op) || op == UnaryOp::Floor || op == UnaryOp::Ceil;
  const bool keeps_digits = makes_whole || op == UnaryOp::Neg || op == UnaryOp::Fabs || op == UnaryOp::Relu;
  return {range_after(op, operand.range), keeps_digits && operand.are_floats,
          makes_whole || (keeps_digits && operand.are_whole)};
}

Facts of_binary(Expr node, const Facts& left, const Facts& right) {
  const BinaryOp op = node.binary_op();
  if (op == BinaryOp::Mul && (node[0].is_number(1) || node[1].is_number(1)))
    return node[1].is_number(1) ? left : right;
  const Facts both = either(left, right);
  const bool picks = op == BinaryOp::Max || op == BinaryOp::Min;
  const bool keeps_whole = picks || op == BinaryOp::Add || op == BinaryOp::Sub || op == BinaryOp::Mul;
  // Beside float cells, a scalar is rounded first.
  const CellType cell = node.type().cell();
  return {range_after(op, in_cells(left.range, cell), in_cells(right.range, cell)), picks && both.are_floats,
          gives_truth(op) || (keeps_whole && both.are_whole)};
}

Facts of_choice(Expr node, const Facts& taken, Facts other) {
  const bool passes_nan_on = node[0].is(UnaryOp::IsNan) && node[0][0] == node[1];
  other.range.maybe_nan |= passes_nan_on;
  return passes_nan_on ? other : either(taken, other);
}

Facts of_reduce(Expr node, const Facts& cells) {
  if (node.is(Aggregator::Count)) return {};
  const bool is_dense = node[0].type().is_dense();
  if (is_dense && node[0].type().cell_count() == node.type().cell_count()) return cells;
  if (node.is(Aggregator::Max) || node.is(Aggregator::Min)) return {.are_floats = cells.are_floats};
  return {node.is(Aggregator::Sum) && cells.range.low >= 0 ? Range{.low = 0} : Range{}};
}

/// Before the node's cells store the result.
Facts computed(Expr node, const Known& known) {
  const auto operand = [&](std::size_t position) -> const Facts& { return known.at(node[position]); };
  switch (node.kind()) {
    case Kind::Number: return of_number(node.number());
    case Kind::Constant: return {Range::of_cells(node.value())};
    case Kind::Unary: return of_unary(node.unary_op(), operand(0));
    case Kind::Binary: return of_binary(node, operand(0), operand(1));
    case Kind::In: return {Range::between(0, 1), true, true};
    case Kind::If: return of_choice(node, operand(1), operand(2));
    case Kind::Concat: return either(operand(0), operand(1));
    case Kind::Peek: return either(operand(0), of_number(0));
    case Kind::Reduce: return of_reduce(node, operand(0));
    case Kind::Rounding: return {in_cells(operand(0).range, CellType::Float), true, operand(0).are_whole};
    case Kind::Rename:
    case Kind::CellCast:
    case Kind::Generate:
    case Kind::View:
    case Kind::Extreme: return operand(0);
    case Kind::Contraction: return {node[0] == node[1] ? Range{.low = 0} : Range{}};
    case Kind::Softmax: return {Range{0, 1}};
    case Kind::Forest: return forest_of(node).trees.size() == 1 ? facts_of(forest_of(node).root) : Facts{};
    default: return {};
  }
}

bool is_from_floats(Expr node, const Known& known) {
  if (!node.is_scalar()) return node.type().cell() == CellType::Float;
  if (node.operands().empty()) return node.is(Kind::Number) && std::fabs(node.number()) < 1e30;
  const auto is_so = [&](Expr part) {
    return part.is_scalar() ? known.contains(part) && known.at(part).is_from_floats
                            : is_from_floats(part, known);
  };
  return node.is(Kind::Peek) ? is_so(node[0])
                             : !node.is(Kind::Forest) && std::ranges::all_of(node.operands(), is_so);
}

}  // namespace

Facts facts_of(Expr value) {
  auto& known = value.pool().memo<Known>();
  const auto descend = [&](Expr node) { return !known.contains(node) && follows_from_operands(node); };
  for (const Expr node : postorder({&value, 1}, descend)) {
    if (known.contains(node)) continue;
    Facts facts = computed(node, known);
    const CellType cell = node.type().cell();
    if (!node.is(Kind::Constant)) facts.range = in_cells(facts.range, cell);
    facts.are_floats |=
        cell != CellType::Double || (facts.are_whole && facts.range.magnitude() <= kLargestWholeFloat);
    facts.is_from_floats = is_from_floats(node, known);
    known.emplace(node, facts);
  }
  return known.at(value);
}

}  // namespace onnx2expr::ir
