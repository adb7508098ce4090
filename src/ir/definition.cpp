#include "ir/definition.hpp"

#include <cmath>
#include <numbers>

#include "ir/facts.hpp"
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

Expr gathered(Expr table, Expr indices, const std::string& dimension, const Type& type) {
  Pool& pool = table.pool();
  if (indices.type().is_dense()) {
    const Names row = table.type().without({dimension}).names();
    Address address = address_of(row, indices_of(pool, table.type().without({dimension})));
    address.emplace_back(dimension,
                         peek(indices, address_of(indices.type().names(), indices_of(pool, indices.type()))));
    return generate(type, peek(table, std::move(address)));
  }
  // Nothing in Vespa reads a table for each row of a mapped tensor, so each index meets each slice.
  const Expr own =
      generate(Type(CellType::Float, {{dimension, table.type().size_of(dimension)}}), pool.index(dimension));
  const Expr hits = cell_cast(binary(BinaryOp::Equal, indices, own), decay(type.cell()));
  const Expr taken = if_else(pool.parameter(0), pool.parameter(1), pool.number(0));
  return cell_cast(range_of(table).is_finite()
                       ? contraction(hits, table, {dimension})
                       : reduce(join(hits, table, taken), Aggregator::Sum, {dimension}),
                   type.cell());
}

/// A merge is slow, and needed only where the table lacks a key.
Expr looked_up(Expr keys, Expr table, Expr fallback, const Names& hidden) {
  const Expr found = contraction(keys, table, hidden);
  const Expr wanted = reduce(keys, Aggregator::Count, keys.type().names()) *
                      static_cast<double>(table.type().dense_cell_count());
  const Expr is_whole =
      binary(BinaryOp::Equal, reduce(found, Aggregator::Count, found.type().names()), wanted);
  const Expr others = cell_cast(reduce(keys, Aggregator::Sum, hidden), found.type().cell()) * fallback;
  return if_else(is_whole, found, merge(found, others, keys.pool().parameter(0)));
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
    case Kind::Gather: return gathered(first, composite[1], composite.name(), composite.type());
    case Kind::Lookup: return looked_up(first, composite[1], composite[2], composite.names());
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
