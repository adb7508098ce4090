#include <algorithm>
#include <cmath>

#include "ir/build.hpp"
#include "opt/forests/rewrites.hpp"

namespace onnx2expr::opt {
namespace {

/// A tree with few conditions is a table of leaves, which any order of the conditions can index.
constexpr std::size_t kMostConditions = 10;

/// Once flipped, a split is reached on its rarer side.
double rarity(Expr condition, const Odds& odds) {
  const double reaching = odds.of_reaching(*ir::as_split(condition));
  return std::min(reaching, 1 - reaching);
}

double reached_nodes(Expr node, const Odds& odds) {
  if (!node.is(ir::Kind::If)) return 0;
  // Even a node that is never reached takes memory.
  constexpr double kLeast = 0.02;
  return kLeast + rarity(node[0], odds) + reached_nodes(node[1], odds) + reached_nodes(node[2], odds);
}

/// Whether a condition's outcome leaves only that same outcome for another.
bool implies(const ir::Split& known, bool is_below, const ir::Split& other) {
  if (known.feature != other.feature) return false;
  const bool covers_nan = known.nan_is_less != is_below || other.nan_is_less == is_below;
  return covers_nan && (is_below ? known.threshold <= other.threshold : known.threshold >= other.threshold);
}

class Table {
 public:
  Table(Expr tree, std::vector<Expr> conditions) : tree_(tree), conditions_(std::move(conditions)) {}

  /// `below` has the outcome of each earlier level.
  Expr build(std::vector<bool>& below) const {
    const std::size_t level = below.size();
    if (level == conditions_.size()) return leaf(below);
    const auto build_side = [&](bool side) {
      below.push_back(side);
      const Expr result = build(below);
      below.pop_back();
      return result;
    };
    const ir::Split split = *ir::as_split(conditions_[level]);
    for (std::size_t earlier = 0; earlier < level; ++earlier) {
      if (implies(*ir::as_split(conditions_[earlier]), below[earlier], split))
        return build_side(below[earlier]);
    }
    const Expr first = build_side(true);
    return ir::branch(split, first, build_side(false));
  }

 private:
  Expr leaf(const std::vector<bool>& below) const {
    Expr node = tree_;
    while (node.is(ir::Kind::If)) {
      node = node[below[std::ranges::find(conditions_, node[0]) - conditions_.begin()] ? 1 : 2];
    }
    return node;
  }

  Expr tree_;
  std::vector<Expr> conditions_;
};

Expr reordered(Expr tree, const Odds& odds) {
  const std::vector<Expr> nodes = ir::branch_nodes({&tree, 1});
  std::vector<Expr> conditions;
  for (const Expr node : nodes) {
    if (!std::ranges::contains(conditions, node[0])) conditions.push_back(node[0]);
    if (conditions.size() > kMostConditions) return tree;
  }
  if (conditions.size() == nodes.size()) return tree;
  std::ranges::stable_sort(conditions, std::greater(),
                           [&](Expr condition) { return rarity(condition, odds); });
  std::vector<bool> below;
  const Expr result = Table(tree, conditions).build(below);
  return reached_nodes(result, odds) < reached_nodes(tree, odds) ? result : tree;
}

}  // namespace

Trees reorder_levels(const Trees& trees, const Odds& odds) {
  Trees results;
  results.reserve(trees.size());
  for (const Expr tree : trees) results.push_back(reordered(tree, odds));
  return results;
}

}  // namespace onnx2expr::opt
