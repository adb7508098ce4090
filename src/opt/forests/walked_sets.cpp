#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "ir/build.hpp"
#include "opt/forests/rewrites.hpp"

// FastForest needs a feature for each few category sets, whether or not a document's path meets them. A tree
// with many sets of its own is faster as machine code, which tests only those on the path.
namespace onnx2expr::opt {
namespace {

std::vector<Expr> set_features(const Trees& trees) {
  std::vector<Expr> features;
  for (const Expr node : ir::branch_nodes(trees)) {
    if (set_of(node)) features.push_back(ir::as_split(node[0])->feature);
  }
  return features;
}

double scan_cost(const Trees& trees, const ScanCosts& costs) {
  std::unordered_set<Expr> features;
  for (const Expr node : ir::branch_nodes(trees)) features.insert(ir::as_split(node[0])->feature);
  ir::ForestRecognizer recognizer;
  double leaves = 0;
  for (const Expr tree : trees) leaves += static_cast<double>(recognizer.leaf_count(tree));
  return (costs.category_feature * static_cast<double>(features.size())) + (costs.reached_node * leaves);
}

/// What the sets add to a scan, once they share features.
double cost_of_sets(const Trees& trees, double sets, const ScanCosts& costs) {
  return scan_cost(order_categories(trees, costs), costs) - scan_cost(trees, costs) +
         (costs.category_feature * sets);
}

Trees with_bit_tests(const Trees& trees) {
  std::unordered_map<Expr, ir::CategoryBits> by_source;
  for (const Expr node : ir::branch_nodes(trees)) {
    if (const auto set = set_of(node)) by_source[set->source].add(*set);
  }
  return ir::rebuild_trees(trees, [&](Expr node, Expr outside, Expr inside) {
    const auto set = set_of(node);
    return set ? ir::branch({by_source.at(set->source).test_for(*set), 0.5}, outside, inside)
               : with_operands(node, std::array{node[0], outside, inside});
  });
}

}  // namespace

Trees take_walked_trees(Trees& trees, const ScanCosts& costs) {
  std::unordered_map<Expr, int> uses;
  for (const Expr tree : trees) {
    for (const Expr feature : set_features({tree})) ++uses[feature];
  }
  if (uses.empty()) return {};
  const auto sets = static_cast<double>(uses.size());
  const double each_set = cost_of_sets(trees, sets, costs) / sets;

  ir::ForestRecognizer recognizer;
  Trees scanned;
  Trees walked;
  for (const Expr tree : trees) {
    double saved = 0;
    for (const Expr feature : set_features({tree})) saved += each_set / uses.at(feature);
    const double walking = costs.walked_level * std::log2(static_cast<double>(recognizer.leaf_count(tree)));
    (saved > walking ? walked : scanned).push_back(tree);
  }
  // The walk has work of its own to do before the first tree.
  constexpr std::size_t kFewestTrees = 8;
  if (walked.size() < kFewestTrees) return {};
  trees = std::move(scanned);
  return with_bit_tests(walked);
}

}  // namespace onnx2expr::opt
