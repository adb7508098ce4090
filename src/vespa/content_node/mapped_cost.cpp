#include <algorithm>

#include "ir/typical_sizes.hpp"
#include "vespa/content_node/cost.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::typical_cells;
using ir::typical_rows;

/// A step that keeps its operand's index of labels, and one that builds a new one.
constexpr double kStep = 8;
constexpr double kNewIndex = 80;
constexpr double kNewRow = 8.5;
/// For each cell, in loops that Vespa does not vectorize.
constexpr double kPlainCell = 0.17;
constexpr double kDotProduct = 3.4;
constexpr double kDotTerm = 0.013;

bool is_mapped(Expr value) { return !value.type().is_dense(); }
Names mapped_names(Expr value) { return value.type().mapped_part().names(); }

Instruction join_instruction(Expr value, double each) {
  const double cells = typical_cells(value);
  if (value[0].is_scalar() || value[1].is_scalar()) return {"JoinWithNumber", kStep + (each * cells)};
  const auto has_all = [&](Expr side) {
    return side.type().dense_cell_count() == value.type().dense_cell_count();
  };
  if (is_mapped(value[0]) && is_mapped(value[1])) {
    const bool is_vectorized = has_all(value[0]) && has_all(value[1]);
    return {"Join", kNewIndex + (kNewRow * typical_rows(value)) +
                        (std::max(each, is_vectorized ? 0 : kPlainCell) * cells)};
  }
  if (has_all(value[is_mapped(value[0]) ? 0 : 1]))
    return {"MixedSimpleJoin", kStep + (0.6 * typical_rows(value)) + (each * cells)};
  return {"Join", kStep + (2.8 * typical_rows(value)) + (std::max(each, kPlainCell) * cells)};
}

Instruction reduce_instruction(Expr value) {
  const Expr cells = value[0];
  if (value.is_scalar())
    return {"Reduce", kStep + (value.is(Aggregator::Count) ? 0 : 0.23 * typical_cells(cells))};
  if (mapped_names(value) == mapped_names(cells)) return {"Reduce", kStep + (1.1 * typical_cells(cells))};
  if (value.is(Aggregator::Max) && cells.is(Kind::Contraction) && cells.type().dense_cell_count() == 1)
    return {"BestSimilarity", kStep};
  const double for_row = is_mapped(value) ? kNewRow : 1.1;
  return {"Reduce", (is_mapped(value) ? kNewIndex : kStep) + (for_row * typical_rows(cells)) +
                        (0.034 * typical_cells(cells))};
}

/// Whether the summed indexed dimensions come last in the factor.
bool sums_innermost(Expr product, Expr factor) {
  const Names dense = factor.type().dense_part().names();
  const Names summed = within(product.names(), factor.type().dense_part());
  return !summed.empty() && std::equal(summed.rbegin(), summed.rend(), dense.rbegin());
}

Instructions product_instructions(Expr product) {
  const Expr terms = product[0] * product[1];
  const double count = typical_cells(terms);
  const double rows = typical_rows(terms);
  const auto length = static_cast<double>(terms.type().dense_cell_count()) /
                      static_cast<double>(product.type().dense_cell_count());
  const bool has_same_cells = product[0].type().cell() == product[1].type().cell();
  const bool has_dots =
      has_same_cells && sums_innermost(product, product[0]) && sums_innermost(product, product[1]);
  const double dots = has_dots ? (kDotProduct * count / length) + (kDotTerm * count) : 0.23 * count;
  for (std::size_t side = 0; side < 2 && has_same_cells; ++side) {
    const Type& small = product[side].type();
    if (small.names() != product.names()) continue;
    if (small.is_dense() && has_dots) return {{"MixedInnerProduct", kStep + dots}};
    if (small.rank() != 1 || small.names() != mapped_names(product[1 - side])) continue;
    const double for_row = product[1 - side].uses_features() ? 1.7 : 4.5;
    return {{product.is_scalar() ? "SparseDotProduct" : "MappedLookup",
             kStep + (for_row * rows) + (0.028 * count)}};
  }
  if (!is_mapped(product[0]) || !is_mapped(product[1]))
    return {join_instruction(terms, 0), {"Reduce", kStep + (0.045 * count)}};
  // Rows that share no dimension need no search.
  const bool shares_rows = !within(mapped_names(product[0]), product[1].type()).empty();
  return {{"UniversalDotProduct", (shares_rows ? kNewIndex + (kNewRow * rows) : kStep) + dots}};
}

double cost_of_each_row(Expr body) {
  double cost = 3.4;
  for (const Expr step : ir::postorder({&body, 1}, &Expr::uses_parameter)) {
    const bool is_product = step.is(Aggregator::Sum) && step[0].is(BinaryOp::Mul);
    if (is_product) cost += best_product_cost(ir::contraction(step[0][0], step[0][1], step.names()));
    if (step.is(Kind::Generate)) cost += 3 + (0.17 * cells(step.type()));
  }
  return cost;
}

}  // namespace

Instructions mapped_instructions(Expr value, double each) {
  const double cells = typical_cells(value);
  const double rows = typical_rows(value);
  const double rebuilding = kNewIndex + (kNewRow * rows);
  switch (value.kind()) {
    case Kind::Contraction: return product_instructions(value);
    case Kind::Binary:
    case Kind::Join: return {join_instruction(value, each)};
    case Kind::Reduce: return {reduce_instruction(value)};
    case Kind::If: return {{"If", 4}};
    case Kind::Rename:
      return {keeps_order(value) ? Instruction{"ReplaceType", 4}
                                 : Instruction{"Rename", rebuilding + (kPlainCell * cells)}};
    case Kind::Peek: return {{"Peek", is_mapped(value) ? rebuilding : 57}};
    case Kind::Concat:
      return {{"Concat",
               (std::ranges::all_of(value.operands(), is_mapped) ? rebuilding : kStep) + (0.06 * cells)}};
    case Kind::Merge: return {{"Merge", rebuilding + (0.6 * cells)}};
    case Kind::Subspaces:
    case Kind::Filter: return {{"MapSubspaces", 34 + (rows * cost_of_each_row(value[1]))}};
    case Kind::CellOrder: return {{"CellOrder", kStep + (17 * cells)}};
    default: return {{value.is(Kind::CellCast) ? "CellCast" : "Map", kStep + (each * cells)}};
  }
}

}  // namespace onnx2expr::vespa
