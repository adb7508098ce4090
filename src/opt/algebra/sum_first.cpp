#include "opt/forms.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

Expr summed(Expr value, const Names& names) { return ir::reduce(value, Aggregator::Sum, names); }

/// The product with one factor summed over those of `names` that the other lacks; empty if there are none.
Expr with_summed_factor(Expr product, const Names& names) {
  const Names left_only = outside(names, product[1].type());
  const Names right_only = outside(names, product[0].type());
  if (left_only.empty() && right_only.empty()) return {};
  // With weights of 1 and -1, each row is a duration, where the sums of the rows would be two huge times.
  const Names shared = within(within(product.names(), product[0].type()), product[1].type());
  if (!shared.empty() && !are_learned(product[0], shared) && !are_learned(product[1], shared)) return {};
  const Expr left = summed(product[0], left_only);
  return sum_product(left, summed(product[1], right_only), united(product.names(), names));
}

/// How many cells each sum over `names` has. The rows are the same for all of them.
Expr terms_in(Expr cells, const Names& names) {
  const Type kept = cells.type().without(names);
  const std::int64_t dense = cells.type().dense_cell_count() / kept.dense_cell_count();
  if (within(names, cells.type().mapped_part()).empty())
    return cells.pool().number(static_cast<double>(dense));
  return ir::reduce(cells, Aggregator::Count, cells.type().names()) / static_cast<double>(kept.cell_count());
}

/// The sum over `names` of a linear map with its bias, as the map of a sum.
Expr before_linear(Expr value, const Names& names, const Site& site) {
  if (!site.is_private(value)) return {};
  if (const auto linear = as_linear(value))
    return within(names, linear->weights.type()).empty() ? with_summed_factor(value, names) : Expr();
  if (!value.is(BinaryOp::Add) || !as_linear(value[0]) || value[0].type() != value.type() ||
      !within(names, value[1].type()).empty() || value.type().mapped_part().rank() > 1 ||
      (!value.type().is_dense() && !as_linear(value[0]).value_or(Linear()).weights.type().is_dense())) {
    return {};
  }
  const Expr sum = before_linear(value[0], names, site);
  return sum ? sum + (value[1] * terms_in(as_linear(value[0]).value_or(Linear()).input, names)) : Expr();
}

}  // namespace

Expr sum_first(Expr value, const Site& site) {
  if (!site.may_round() || !value.uses_features()) return {};
  Expr result;
  if (value.is(Aggregator::Sum)) result = before_linear(value[0], value.names(), site);
  if (value.is(Kind::Contraction) && value[0].type().cell() == value[1].type().cell())
    result = with_summed_factor(value, value.names());
  return result && result.type() == value.type() ? result : Expr();
}

}  // namespace onnx2expr::opt
