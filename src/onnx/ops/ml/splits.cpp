#include "onnx/ops/ml/splits.hpp"

#include <algorithm>
#include <cmath>

#include "ir/categories.hpp"
#include "ir/facts.hpp"
#include "ir/forest.hpp"
#include "ir/ranks.hpp"
#include "ir/rounding.hpp"

namespace onnx2expr::ops {
namespace {

bool is_true_below(Test test) { return test == Test::Less || test == Test::LessEqual; }

/// The least number that is on the upper side of the node; NaN if there is none.
double cut_of(const TreeNode& node) {
  if (std::isnan(node.threshold)) return is_true_below(node.test) ? -kInfinity : kNan;
  if (node.test == Test::Less || node.test == Test::GreaterEqual) return node.threshold;
  return node.threshold == kInfinity ? kNan : std::nextafter(node.threshold, kInfinity);
}

void sort_distinct(std::vector<double>& values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

}  // namespace

Splitter::Splitter(const Ensemble& ensemble, const Value& rows, std::int64_t row) : rows_(rows), row_(row) {
  if (rows.type() != ElementType::Double) return;
  for (const TreeNode& node : ensemble.nodes) {
    if (node.test < Test::Equal) columns_[node.feature].cuts.push_back(cut_of(node));
  }
}

const Splitter::Column& Splitter::column(std::int32_t feature) {
  Column& column = columns_[feature];
  if (column.value) return column;
  column.value = reader_.cell(rows_.expr(), row_ * rows_.size(1) + feature);
  // The thresholds of an integer input are floats, so it is compared as one.
  if (rows_.type() != ElementType::Double) column.value = ir::round_to_float(column.value);
  column.ordered = column.value;
  if (ir::is_float_valued(column.value)) {
    column.cuts.clear();
  } else {
    sort_distinct(column.cuts);
    column.ordered = ir::rank_of({column.value, column.cuts});
  }
  return column;
}

Expr Splitter::by_order(const TreeNode& node, Expr if_true, Expr if_false) {
  const bool true_is_below = is_true_below(node.test);
  const Expr below = true_is_below ? if_true : if_false;
  const Expr above = true_is_below ? if_false : if_true;
  const bool nan_is_below = node.nan_is_true == true_is_below;
  const Column& source = column(node.feature);

  const double cut = cut_of(node);
  if (std::isnan(cut) || cut == -kInfinity) {
    // All numbers go one way, and only a NaN fails to reach minus infinity.
    const ir::Split is_missing{.feature = source.ordered, .threshold = -kInfinity, .nan_is_less = true};
    return ir::branch(is_missing, nan_is_below ? below : above, std::isnan(cut) ? below : above);
  }
  const auto reached = std::ranges::upper_bound(source.cuts, cut) - source.cuts.begin();
  const double threshold = source.cuts.empty() ? ir::least_float_from(cut) : static_cast<double>(reached);
  return ir::branch({.feature = source.ordered, .threshold = threshold, .nan_is_less = nan_is_below}, below,
                    above);
}

Expr Splitter::by_category(const TreeNode& node, std::vector<double> members, bool has_nan, Expr inside,
                           Expr outside) {
  ir::CategorySet set{.source = column(node.feature).value, .has_nan = has_nan};
  sort_distinct(members);
  for (const double member : members) set.members.push_back(set.source.pool().number(member));
  if (members.empty() && !has_nan) return outside;
  const Expr indicator = members.empty() ? is_nan(set.source) : indicator_of(set);
  return ir::branch({.feature = indicator, .threshold = 0.5}, outside, inside);
}

}  // namespace onnx2expr::ops
