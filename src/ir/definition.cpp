#include "ir/definition.hpp"

#include <cmath>
#include <numbers>

#include "ir/forest.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

/// A plain reduce may lose a NaN. A sum of squares is NaN only if a cell is.
Expr extreme_beside_squares(Expr cells, Aggregator aggregator, const Names& names) {
  const Expr squares = cells.pool().parameter(1);
  return join(reduce(cells, aggregator, names), contraction(cells, cells, names),
              if_else(unary(UnaryOp::IsNan, squares), squares, cells.pool().parameter(0)));
}

/// A NaN reaches each cell through the total, so the largest cell need not keep it.
Expr shares_of_powers(Expr x, const Names& names) {
  const Expr powers = unary(UnaryOp::Exp, x - reduce(x, Aggregator::Max, names));
  return powers / reduce(powers, Aggregator::Sum, names);
}

/// From 2^52 on a double has no fraction, so the sum does the rounding.
Expr nearest_whole(Expr scalar) {
  const Expr is_small = binary(BinaryOp::Less, unary(UnaryOp::Fabs, scalar), 0x1p52);
  const Expr is_negative = binary(BinaryOp::Less, scalar, 0);
  const Expr below = -((0x1p52 - scalar) - 0x1p52);
  return if_else(is_small, if_else(is_negative, below, (scalar + 0x1p52) - 0x1p52), scalar);
}

Expr formula_of(CompoundOp op, Expr x) {
  if (op == CompoundOp::RoundToEven) return map(x, nearest_whole(x.pool().parameter(0)));
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Expr gate = op == CompoundOp::Gelu ? unary(UnaryOp::Erf, x * (1 / std::numbers::sqrt2))
                                           : unary(UnaryOp::Tanh, x * ((x * x * (0.044715 * slope)) + slope));
  return x * (gate + 1) * 0.5;
}

}  // namespace

Expr definition(Expr composite) {
  const Expr first = composite[0];
  switch (composite.kind()) {
    case Kind::Contraction: return reduce(first * composite[1], Aggregator::Sum, composite.names());
    case Kind::View:
      return generate(composite.type(),
                      peek(first, address_of(first.type().names(), composite.operands().subspan(1))));
    case Kind::Extreme: return extreme_beside_squares(first, composite.aggregator(), composite.names());
    case Kind::Softmax: return shares_of_powers(first, composite.names());
    case Kind::Compound: return formula_of(composite.compound_op(), first);
    default: return balanced(BinaryOp::Add, trees_over(forest_of(composite), composite.operands()));
  }
}

Expr by_definition(Expr root) {
  const auto has_composites = [](Expr node) { return node.has_kind_from(Kind::Contraction); };
  if (!root || !has_composites(root)) return root;
  const auto define = [](Expr /*old*/, Expr node) {
    if (!node.is_composite()) return node;
    return node.is(Kind::Forest) ? definition(node) : by_definition(definition(node));
  };
  return rebuild({&root, 1}, has_composites, define).at(root);
}

}  // namespace onnx2expr::ir
