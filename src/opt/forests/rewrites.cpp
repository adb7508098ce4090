#include "opt/forests/rewrites.hpp"

#include <algorithm>

#include "ir/facts.hpp"
#include "opt/passes.hpp"

namespace onnx2expr::opt {

void speed_up_forests(Dataflow& flow, const Target& target) {
  const auto step = [&](Expr old, Expr node) {
    if (!node.is(Kind::Forest)) return node;
    const ir::Forest& forest = ir::forest_of(node);
    if (forest.trees.size() < 2 || !forest.has_float_numbers ||
        !std::ranges::all_of(old.operands(), ir::is_float_valued))
      return node;
    Trees trees = fold_preprocessing(ir::trees_over(forest, node.operands()));
    if (const std::optional<ScanCosts> costs = target.scan_costs(); costs && forest.suits_fast_forest()) {
      trees = order_categories(trees, *costs);
      const Odds odds(trees);
      trees = cut_trees(flip_splits(reorder_levels(trees, odds), odds, *costs));
    }
    return ir::sum_of_trees(node.pool(), trees);
  };
  const std::vector<Expr> roots = flow.root_values();
  const Images images = ir::rebuild(roots, {}, step);
  adopt(flow, schedule(roots), images, [&](Expr root) { return images.at(root); });
}

}  // namespace onnx2expr::opt
