#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/categories.hpp"
#include "ir/forest.hpp"
#include "opt/dataflow.hpp"
#include "opt/target.hpp"

/// Rewrites of trees that make FastForest faster, and leave each document's leaves as they are. FastForest
/// pays for each feature, and for each node whose threshold the feature reaches, on the document's path or
/// not. The trees have float numbers and float-valued features. One may come back as a Number.
namespace onnx2expr::opt {

using Trees = std::vector<ir::Expr>;

/// Moves scaling and imputing of a feature into the thresholds and missing-value directions.
Trees fold_preprocessing(const Trees& trees);

/// Tests a double's nearest float in place of its rank, wherever that takes the same branches.
Trees round_ranks(const Trees& trees);

/// The set that a node tests for; its second branch is the set's inside.
std::optional<ir::CategorySet> set_of(ir::Expr node);

/// Takes out the trees whose category sets cost a scan more than the tree takes to walk. They come back with
/// tests that need no function, and are no longer for FastForest.
Trees take_walked_trees(Trees& trees, const ScanCosts& costs);

/// Replaces the indicators of category sets by a few features that number the categories in some order.
Trees order_categories(const Trees& trees, const ScanCosts& costs);

/// How likely a document is to reach a threshold. Trainers place thresholds where the data lies, so a
/// threshold's rank among those of its feature stands in for the data's quantile.
class Odds {
 public:
  explicit Odds(const Trees& trees);
  double of_reaching(const ir::Split& split) const;
  bool is_below_median(const ir::Split& split) const;

 private:
  std::unordered_map<ir::Expr, std::vector<double>> thresholds_;
};

/// Reorders the levels of oblivious trees, so that the widest test what is rarest.
Trees reorder_levels(const Trees& trees, const Odds& odds);

/// Tests the negated feature where most documents would reach the threshold.
Trees flip_splits(const Trees& trees, const Odds& odds, const ScanCosts& costs);

/// Cuts trees into sums of trees of at most 64 leaves, which FastForest holds in one word.
Trees cut_trees(const Trees& trees);

}  // namespace onnx2expr::opt
