#include "opt/forests/rewrites.hpp"

#include <algorithm>
#include <ranges>

#include "ir/build.hpp"
#include "ir/facts.hpp"
#include "opt/passes.hpp"

namespace onnx2expr::opt {
namespace {

/// LLVM takes quadratic time to compile a longer function.
constexpr std::size_t kWalkedTreesInFunction = 64;

Expr fastest_sum(ir::Pool& pool, Trees trees, const ScanCosts& costs) {
  const Trees walked = take_walked_trees(trees, costs);
  std::vector<Expr> sums;
  for (const auto group : walked | std::views::chunk(kWalkedTreesInFunction))
    sums.push_back(ir::sum_of_trees(pool, group));
  if (!trees.empty()) {
    trees = order_categories(trees, costs);
    const Odds odds(trees);
    sums.push_back(ir::sum_of_trees(pool, cut_trees(flip_splits(reorder_levels(trees, odds), odds, costs))));
  }
  return balanced(ir::BinaryOp::Add, sums);
}

}  // namespace

void speed_up_forests(Dataflow& flow, const Target& target) {
  const auto step = [&](Expr old, Expr node) {
    if (!node.is(Kind::Forest)) return node;
    const ir::Forest& forest = ir::forest_of(node);
    if (forest.trees.size() < 2 || !forest.has_float_numbers ||
        !std::ranges::all_of(old.operands(), ir::is_float_valued))
      return node;
    Trees trees = fold_preprocessing(ir::trees_over(forest, node.operands()));
    const std::optional<ScanCosts> costs = target.scan_costs();
    if (costs) trees = round_ranks(trees);
    return costs && forest.suits_fast_forest() ? fastest_sum(node.pool(), std::move(trees), *costs)
                                               : ir::sum_of_trees(node.pool(), trees);
  };
  const std::vector<Expr> roots = flow.root_values();
  const Images images = ir::rebuild(roots, {}, step);
  adopt(flow, schedule(roots), images, [&](Expr root) { return images.at(root); });
}

}  // namespace onnx2expr::opt
