#include "eval/forest_walk.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

// A document's slots are a NaN for the leaves, and then two for each feature: as it is, for the nodes where a
// NaN goes below, and with infinity in place of NaN for the others.
namespace onnx2expr::eval {

ForestWalk::ForestWalk(const FlatForest& forest)
    : nodes_(1), groups_((forest.trees.size() + kLanes - 1) / kLanes), feature_count_(forest.feature_count) {
  // Lanes without a tree stay on the first node, a leaf of 0.
  for (std::size_t i = 0; i < forest.trees.size(); ++i) {
    const auto root = static_cast<std::uint32_t>(nodes_.size());
    Group& group = groups_[i / kLanes];
    group.roots[i % kLanes] = root;
    group.depth = std::max(group.depth, forest.trees[i].depth);
    for (const FlatForest::Node& node : forest.trees[i].nodes) {
      const auto self = static_cast<std::uint32_t>(nodes_.size());
      const auto slot = static_cast<std::uint32_t>(2 * node.feature + (node.nan_is_below ? 1 : 2));
      nodes_.push_back(node.is_leaf() ? Node{node.number, 0, self}
                                      : Node{node.number, slot, root + node.below});
    }
  }
}

std::size_t ForestWalk::scratch_bytes(std::int64_t documents) const {
  return slot_count() * documents * sizeof(double);
}

double ForestWalk::add_leaves(const Group& group, const double* slots, double sum) const {
  const Node* const nodes = nodes_.data();
  std::array<std::uint32_t, kLanes> at = group.roots;
  for (int step = 0; step < group.depth; ++step) {
    std::uint32_t any_branch = 0;
#pragma GCC unroll 12
    for (std::uint32_t& position : at) {
      const Node& node = nodes[position];
      any_branch |= node.slot;
      position = node.below + static_cast<std::uint32_t>(slots[node.slot] >= node.number);
    }
    if (any_branch == 0) break;
  }
  for (const std::uint32_t position : at) sum += nodes[position].number;
  return sum;
}

void ForestWalk::run(const double* features, std::int64_t documents, double* sums, std::byte* scratch) const {
  auto* const all_slots = reinterpret_cast<double*>(scratch);
  for (std::int64_t document = 0; document < documents; ++document) {
    double* slot = all_slots + document * slot_count();
    *slot++ = std::numeric_limits<double>::quiet_NaN();
    for (std::int64_t feature = 0; feature < feature_count_; ++feature) {
      const double value = features[feature * documents + document];
      *slot++ = value;
      *slot++ = std::isnan(value) ? std::numeric_limits<double>::infinity() : value;
    }
    sums[document] = 0;
  }
  for (const Group& group : groups_) {
    for (std::int64_t document = 0; document < documents; ++document) {
      sums[document] = add_leaves(group, all_slots + document * slot_count(), sums[document]);
    }
  }
}

}  // namespace onnx2expr::eval
