#include <array>
#include <cmath>

#include "ir/build.hpp"
#include "ir/rounding.hpp"
#include "opt/forests/rewrites.hpp"

namespace onnx2expr::opt {

Trees flip_splits(const Trees& trees, const Odds& odds, const ScanCosts& costs) {
  const auto would_gain = [&](const ir::Split& split) {
    return std::isfinite(split.threshold) && odds.is_below_median(split);
  };
  std::unordered_map<Expr, double> savings;
  for (const Expr tree : trees) {
    for (const Expr node : ir::branch_nodes({&tree, 1})) {
      const ir::Split split = *ir::as_split(node[0]);
      double& saving = savings[split.feature];
      if (saving <= costs.derived_feature && would_gain(split))
        saving += (2 * odds.of_reaching(split) - 1) * costs.reached_node;
    }
  }
  return ir::rebuild_trees(trees, [&](Expr node, Expr below, Expr above) {
    const ir::Split split = *ir::as_split(node[0]);
    if (savings.at(split.feature) <= costs.derived_feature || !would_gain(split)) {
      return with_operands(node, std::array{node[0], below, above});
    }
    const ir::Split flipped{.feature = -split.feature,
                            .threshold = ir::least_float_above(-split.threshold),
                            .nan_is_less = !split.nan_is_less};
    std::swap(below, above);
    return ir::branch(flipped, below, above);
  });
}

}  // namespace onnx2expr::opt
