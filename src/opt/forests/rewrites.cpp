#include "opt/forests/rewrites.hpp"

#include <algorithm>

#include "ir/rounding.hpp"

namespace onnx2expr::opt {

Expr fastest_form(const ir::Forest& forest) {
  if (!forest.has_float_numbers || !std::ranges::all_of(forest.features, ir::is_float_valued))
    return forest.root;
  Trees trees = fold_preprocessing(forest.trees);
  if (forest.suits_fast_forest()) {
    trees = order_categories(trees);
    const Odds odds(trees);
    trees = cut_trees(flip_splits(reorder_levels(trees, odds), odds));
  }
  return sum_of_trees(forest.root.pool(), trees);
}

}  // namespace onnx2expr::opt
