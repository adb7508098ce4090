#include "eval/forest_sweep.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "eval/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eval/forest_sweep.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnx2expr::eval::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void run_steps(std::span<const ForestSweep::Step> steps, std::int8_t* rows) {
  constexpr hn::CappedTag<std::int8_t, 64> kBytes;
  constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(kBytes));
  for (const ForestSweep::Step step : steps) {
    const auto rank = hn::Set(kBytes, step.rank);
    HWY_UNROLL(8)
    for (std::int8_t* part = rows; part != rows + ForestSweep::kBlock; part += kLanes) {
      const auto goes_above = hn::Gt(hn::Load(kBytes, part + step.ranks), rank);
      const auto leaf = hn::IfThenElse(goes_above, hn::Load(kBytes, part + step.above),
                                       hn::Load(kBytes, part + step.below));
      hn::Store(leaf, kBytes, part + step.result);
    }
  }
}

}  // namespace
}  // namespace onnx2expr::eval::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx2expr::eval {
namespace {

HWY_EXPORT(run_steps);

constexpr std::int64_t kBlock = ForestSweep::kBlock;
constexpr std::size_t kMostLeaves = 256;
constexpr std::size_t kWindowSize = 255;
/// Vectors compare signed bytes.
constexpr int kLeastRank = -128;

// The rows: one filled with each leaf number, one for each level of pending results, then the windows'.
constexpr std::size_t kFirstResultRow = kMostLeaves;
constexpr std::size_t kFirstWindowRow = 2 * kMostLeaves;

/// How many thresholds each value reaches; a NaN reaches none in the first row, and all in the second.
void rank_values(std::span<const double> thresholds, const double* values, std::int64_t count,
                 std::int8_t* rows) {
  constexpr std::size_t kTogether = 8;
  for (std::int64_t first = 0; first < count; first += kTogether) {
    std::array<double, kTogether> group{};
    std::array<std::size_t, kTogether> reached{};
    for (std::size_t i = 0; i < kTogether; ++i)
      group[i] = values[std::min<std::int64_t>(first + i, count - 1)];
    for (std::size_t step = (thresholds.size() + 1) / 2; step > 0; step /= 2) {
      const double* const candidates = thresholds.data() + step - 1;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kTogether; ++i) {
        reached[i] += step & -static_cast<std::size_t>(group[i] >= candidates[reached[i]]);
      }
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kTogether; ++i) {
      const std::size_t all_if_nan = kWindowSize & -static_cast<std::size_t>(std::isnan(group[i]));
      rows[first + i] = static_cast<std::int8_t>(reached[i] + kLeastRank);
      rows[kBlock + first + i] = static_cast<std::int8_t>((reached[i] | all_if_nan) + kLeastRank);
    }
  }
}

}  // namespace

/// Each feature's distinct thresholds, in order.
class ForestSweep::Thresholds {
 public:
  Thresholds(const FlatForest& forest, std::vector<Window>& windows) : features_(forest.feature_count) {
    for (const FlatForest::Tree& tree : forest.trees) {
      for (const FlatForest::Node& node : tree.nodes) {
        if (!node.is_leaf()) features_[node.feature].sorted.push_back(node.number);
      }
    }
    for (std::int32_t feature = 0; feature < forest.feature_count; ++feature) {
      auto& [sorted, first_window] = features_[feature];
      std::ranges::sort(sorted);
      sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
      first_window = windows.size();
      for (std::size_t first = 0; first < sorted.size(); first += kWindowSize) {
        const auto part = std::span(sorted).subspan(first, std::min(kWindowSize, sorted.size() - first));
        Window& window = windows.emplace_back(feature, std::vector<double>(part.begin(), part.end()));
        window.thresholds.resize(std::bit_ceil(part.size() + 1) - 1,
                                 std::numeric_limits<double>::quiet_NaN());
      }
    }
  }

  Step test_of(const FlatForest::Node& node) const {
    const auto& [sorted, first_window] = features_[node.feature];
    const std::size_t position = std::ranges::lower_bound(sorted, node.number) - sorted.begin();
    const std::size_t row =
        kFirstWindowRow + 2 * (first_window + position / kWindowSize) + (node.nan_is_below ? 0 : 1);
    return {.ranks = static_cast<std::uint32_t>(row * kBlock),
            .rank = static_cast<std::int8_t>(position % kWindowSize + kLeastRank)};
  }

 private:
  struct Feature {
    std::vector<double> sorted;
    std::size_t first_window = 0;
  };

  std::vector<Feature> features_;
};

bool ForestSweep::takes(const FlatForest& forest) {
  return std::ranges::all_of(forest.trees,
                             [](const auto& tree) { return tree.nodes.size() < 2 * kMostLeaves; });
}

ForestSweep::ForestSweep(const FlatForest& forest) {
  const Thresholds thresholds(forest, windows_);
  for (const FlatForest::Tree& tree : forest.trees) {
    trees_.push_back(
        {.first_step = steps_.size(), .step_count = tree.nodes.size() / 2, .first_leaf = leaves_.size()});
    add_steps(tree, 0, 0, thresholds);
    most_leaves_ = std::max(most_leaves_, static_cast<int>(leaves_.size() - trees_.back().first_leaf));
  }
  scratch_bytes_ = (kFirstWindowRow + 2 * windows_.size()) * kBlock;
}

/// Returns the row that holds the node's result. The recursion is no deeper than a tree has leaves.
std::uint16_t ForestSweep::add_steps(const FlatForest::Tree& tree, std::int32_t position, int level,
                                     const Thresholds& thresholds) {
  const FlatForest::Node& node = tree.nodes[position];
  if (node.is_leaf()) {
    leaves_.push_back(node.number);
    return static_cast<std::uint16_t>((leaves_.size() - 1 - trees_.back().first_leaf) * kBlock);
  }
  Step step = thresholds.test_of(node);
  step.below = add_steps(tree, node.below, level, thresholds);
  step.above = add_steps(tree, node.below + 1, level + 1, thresholds);
  step.result = static_cast<std::uint16_t>((kFirstResultRow + level) * kBlock);
  steps_.push_back(step);
  return step.result;
}

void ForestSweep::run_block(const double* features, std::int64_t stride, std::int64_t count, double* sums,
                            std::int8_t* rows) const {
  std::int8_t* window_rows = rows + kFirstWindowRow * kBlock;
  for (const Window& window : windows_) {
    if (count < kBlock) std::memset(window_rows, 0, 2 * kBlock);
    rank_values(window.thresholds, features + window.feature * stride, count, window_rows);
    window_rows += 2 * kBlock;
  }
  std::fill_n(sums, count, 0.0);
  const auto* const reached = reinterpret_cast<const std::uint8_t*>(rows + kFirstResultRow * kBlock);
  const auto run_tree = HWY_DYNAMIC_POINTER(run_steps);
  for (const Tree& tree : trees_) {
    run_tree(std::span(steps_).subspan(tree.first_step, tree.step_count), rows);
    const double* const leaves = leaves_.data() + tree.first_leaf;
#pragma GCC unroll 4
    for (std::int64_t document = 0; document < count; ++document) sums[document] += leaves[reached[document]];
  }
}

void ForestSweep::run(const double* features, std::int64_t documents, double* sums,
                      std::byte* scratch) const {
  auto* const rows = reinterpret_cast<std::int8_t*>(scratch);
  for (int leaf = 0; leaf < most_leaves_; ++leaf) std::memset(rows + leaf * kBlock, leaf, kBlock);
  for (std::int64_t first = 0; first < documents; first += kBlock) {
    run_block(features + first, documents, std::min(kBlock, documents - first), sums + first, rows);
  }
}

}  // namespace onnx2expr::eval
#endif
