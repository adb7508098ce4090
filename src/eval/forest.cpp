#include "eval/forest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "eval/kernels/kernel.hpp"
#include "ir/forest.hpp"

namespace onnx2expr::eval {
namespace {

using ir::Expr;

/// A sweep costs the same for any number of documents up to a block.
constexpr std::int64_t kLeastSweptDocuments = 12;
/// Shared sums can stand for more terms than are worth listing.
constexpr std::size_t kMostTerms = 1 << 22;

class Flattener {
 public:
  void add(Expr root) {
    FlatForest::Tree& tree = forest_.trees.emplace_back();
    std::vector<std::pair<Expr, int>> nodes_and_depths{{root, 0}};
    for (std::size_t next = 0; next < nodes_and_depths.size(); ++next) {
      const auto [node, depth] = nodes_and_depths[next];
      tree.depth = depth;
      if (node.is(ir::Kind::Number)) {
        tree.nodes.push_back({.number = node.number()});
        continue;
      }
      ir::Split split = *ir::as_split(node[0]);
      const bool is_flipped = unflip(split);
      tree.nodes.push_back({.number = split.threshold,
                            .below = static_cast<std::int32_t>(nodes_and_depths.size()),
                            .feature = position_of(split.feature),
                            .nan_is_below = split.nan_is_less});
      nodes_and_depths.emplace_back(node[is_flipped ? 2 : 1], depth + 1);
      nodes_and_depths.emplace_back(node[is_flipped ? 1 : 2], depth + 1);
    }
  }

  PlannedForest finish(std::vector<Expr> rest) && {
    // Trees that are walked together then end together.
    std::ranges::stable_sort(forest_.trees, {}, &FlatForest::Tree::depth);
    forest_.feature_count = static_cast<std::int32_t>(features_.size());
    std::vector<Expr> inputs;
    auto kernel = std::make_shared<ForestKernel>(forest_, ForestFeatures(features_, inputs));
    return {std::move(inputs), std::move(rest), std::move(kernel)};
  }

 private:
  /// A negated feature helps FastForest, but here it would only be one more feature.
  static bool unflip(ir::Split& split) {
    if (!split.feature.is(ir::UnaryOp::Neg) || !std::isfinite(split.threshold)) return false;
    split = {.feature = split.feature[0],
             .threshold = std::nextafter(-split.threshold, std::numeric_limits<double>::infinity()),
             .nan_is_less = !split.nan_is_less};
    return true;
  }

  std::int32_t position_of(Expr feature) {
    const auto [entry, is_new] = positions_.try_emplace(feature, features_.size());
    if (is_new) features_.push_back(feature);
    return entry->second;
  }

  FlatForest forest_;
  std::vector<Expr> features_;
  std::unordered_map<Expr, std::int32_t> positions_;
};

}  // namespace

ForestKernel::ForestKernel(const FlatForest& forest, ForestFeatures features)
    : features_(std::move(features)), walk_(forest) {
  if (ForestSweep::takes(forest)) sweep_.emplace(forest);
}

std::size_t ForestKernel::feature_bytes(std::int64_t documents) const {
  const std::size_t bytes = features_.has_tables() ? features_.count() * documents * sizeof(double) : 0;
  return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
}

bool ForestKernel::sweeps(std::int64_t documents) const {
  return sweep_ && documents >= kLeastSweptDocuments;
}

std::size_t ForestKernel::scratch_bytes(std::int64_t documents) const {
  return feature_bytes(documents) +
         (sweeps(documents) ? sweep_->scratch_bytes() : walk_.scratch_bytes(documents));
}

void ForestKernel::run(const double* features, std::int64_t documents, double* sums,
                       std::byte* scratch) const {
  if (features_.has_tables()) {
    auto* const computed = reinterpret_cast<double*>(scratch);
    features_.compute(features, documents, computed);
    features = computed;
    scratch += feature_bytes(documents);
  }
  if (sweeps(documents)) {
    sweep_->run(features, documents, sums, scratch);
  } else {
    walk_.run(features, documents, sums, scratch);
  }
}

std::optional<PlannedForest> plan_forest(Expr sum) {
  ir::ForestRecognizer recognizer;
  std::vector<Expr> trees;
  std::vector<Expr> rest;
  std::int64_t leaves = 0;
  std::vector<Expr> pending{sum};
  while (!pending.empty()) {
    const Expr term = pending.back();
    pending.pop_back();
    if (term.is(ir::BinaryOp::Add)) {
      pending.push_back(term[1]);
      pending.push_back(term[0]);
    } else if (recognizer.is_tree(term)) {
      trees.push_back(term);
      leaves += recognizer.leaf_count(term);
    } else {
      rest.push_back(term);
    }
    if (trees.size() + rest.size() > kMostTerms || leaves > ir::kMaxForestLeaves) return std::nullopt;
  }
  if (leaves < kLeastForestLeaves) return std::nullopt;

  Flattener flattener;
  for (const Expr tree : trees) flattener.add(tree);
  return std::move(flattener).finish(std::move(rest));
}

}  // namespace onnx2expr::eval
