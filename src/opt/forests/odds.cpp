#include <algorithm>
#include <cmath>

#include "opt/forests/rewrites.hpp"

namespace onnx2expr::opt {
namespace {

/// Sorts, and keeps the square root of each value's count. A threshold that many trees chose is more likely
/// to matter to the target than to have more data beside it.
std::vector<double> damped(std::vector<double> values) {
  std::ranges::sort(values);
  std::vector<double> kept;
  for (auto first = values.begin(); first != values.end();) {
    const auto end = std::find_if(first, values.end(), [&](double value) { return value != *first; });
    kept.insert(kept.end(), static_cast<std::size_t>(std::sqrt(end - first)), *first);
    first = end;
  }
  return kept;
}

}  // namespace

Odds::Odds(const Trees& trees) {
  for (const Expr tree : trees) {
    // A tree that repeats a condition has chosen it only once.
    std::vector<Expr> conditions = ir::branch_nodes({&tree, 1});
    for (Expr& node : conditions) node = node[0];
    std::ranges::sort(conditions, {}, &Expr::id);
    conditions.erase(std::ranges::unique(conditions).begin(), conditions.end());
    for (const Expr condition : conditions) {
      const ir::Split split = *ir::as_split(condition);
      thresholds_[split.feature].push_back(split.threshold);
    }
  }
  for (auto& [feature, thresholds] : thresholds_) thresholds = damped(std::move(thresholds));
}

double Odds::of_reaching(const ir::Split& split) const {
  const std::vector<double>& thresholds = thresholds_.at(split.feature);
  const auto equal = std::ranges::equal_range(thresholds, split.threshold);
  const auto higher = static_cast<double>(thresholds.end() - equal.end());
  return (higher + static_cast<double>(equal.size()) / 2) / static_cast<double>(thresholds.size());
}

bool Odds::is_below_median(const ir::Split& split) const {
  const std::vector<double>& thresholds = thresholds_.at(split.feature);
  return split.threshold < thresholds[thresholds.size() / 2];
}

}  // namespace onnx2expr::opt
