#include <algorithm>
#include <vector>

#include "ir/facts.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

bool is_zero(Expr constant) { return range_of(constant).magnitude() == 0 && !range_of(constant).maybe_nan; }

/// A 1 for each key that the table has.
Expr keys_of(Expr table) {
  const Tensor& rows = unrenamed(table).value();
  const std::vector<double> ones(static_cast<std::size_t>(rows.shape().front()), 1);
  return table.pool().constant(
      table.type().mapped_part(),
      Tensor::from_doubles(ElementType::Float, {rows.shape().front()}, ones).labelled_as(rows));
}

/// `weights` is empty, or has a number for each of the lookup's rows.
Expr as_bag(Expr lookup, Expr weights, const Names& summed) {
  const Expr keys = lookup[0];
  const Expr table = lookup[1];
  const Expr fallback = lookup[2];
  const Names rows = lookup.type().mapped_part().names();
  const bool weighs_rows =
      !weights || (weights.type().names() == rows && weights.type().cell() == table.type().cell());
  if (!std::ranges::contains(summed, rows.front()) || !weighs_rows || !range_of(fallback).is_finite() ||
      !unrenamed(table).is(Kind::Constant) || table.type().cell() > CellType::Float) {
    return {};
  }
  const Names key = table.type().mapped_part().names();
  Expr bag = weights ? weights : keys;
  if (key != rows)
    bag = weights ? ir::contraction(keys, weights, rows) : ir::reduce(keys, Aggregator::Sum, rows);
  bag = ir::cell_cast(bag, table.type().cell());
  Expr total = ir::contraction(bag, table, key);
  if (!is_zero(fallback))
    total = total +
            ((ir::reduce(bag, Aggregator::Sum, key) - ir::contraction(bag, keys_of(table), key)) * fallback);
  return ir::reduce(total, Aggregator::Sum, within(summed, table.type().dense_part()));
}

}  // namespace

// Rows have no order, so neither have the terms of a sum over them.
Expr sum_lookups(Expr value, const Site& /*site*/) {
  Expr result;
  if (value.is(Aggregator::Sum) && value[0].is(Kind::Lookup)) result = as_bag(value[0], {}, value.names());
  for (std::size_t side = 0; side < 2 && value.is(Kind::Contraction) && !result; ++side) {
    if (value[side].is(Kind::Lookup)) result = as_bag(value[side], value[1 - side], value.names());
  }
  return result && result.type() == value.type() ? result : Expr();
}

}  // namespace onnx2expr::opt
