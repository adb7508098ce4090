#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "eval/forest_flat.hpp"

namespace onnx2expr::eval {

/// Takes one document down many trees at once. No step branches, so the trees hide each other's latency.
class ForestWalk {
 public:
  explicit ForestWalk(const FlatForest& forest);

  std::size_t scratch_bytes(std::int64_t documents) const;
  void run(const double* features, std::int64_t documents, double* sums, std::byte* scratch) const;

 private:
  /// A leaf reads a NaN, which reaches no threshold, and so leads to itself.
  struct Node {
    double number = 0;
    std::uint32_t slot = 0;
    std::uint32_t below = 0;
  };

  static constexpr std::size_t kLanes = 12;
  struct Group {
    std::array<std::uint32_t, kLanes> roots{};
    int depth = 0;
  };

  std::size_t slot_count() const { return 2 * static_cast<std::size_t>(feature_count_) + 1; }
  double add_leaves(const Group& group, const double* slots, double sum) const;

  std::vector<Node> nodes_;
  std::vector<Group> groups_;
  std::int32_t feature_count_;
};

}  // namespace onnx2expr::eval
