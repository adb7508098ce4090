#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "eval/forest_flat.hpp"

namespace onnx2expr::eval {

/// Takes a block of documents through every node of a tree, with one byte for each document in a vector.
/// Each feature first becomes its rank among its thresholds. A node then picks, for each document, the leaf
/// number that one of its children has picked.
class ForestSweep {
 public:
  static constexpr std::int64_t kBlock = 128;

  /// Fields are offsets of rows in the scratch memory, which have a byte for each document of a block.
  struct Step {
    std::uint32_t ranks = 0;
    std::uint16_t below = 0;
    std::uint16_t above = 0;
    std::uint16_t result = 0;
    /// Ranks past this one go above.
    std::int8_t rank = 0;
  };

  /// A leaf's number must fit a byte.
  static bool takes(const FlatForest& forest);
  explicit ForestSweep(const FlatForest& forest);

  std::size_t scratch_bytes() const { return scratch_bytes_; }
  void run(const double* features, std::int64_t documents, double* sums, std::byte* scratch) const;

 private:
  /// Up to 255 consecutive thresholds of one feature. It fills two rows, which differ in where a NaN ranks.
  struct Window {
    std::int32_t feature = 0;
    /// Padded with NaN to a power of two, less one.
    std::vector<double> thresholds;
  };
  struct Tree {
    std::size_t first_step = 0;
    std::size_t step_count = 0;
    std::size_t first_leaf = 0;
  };
  class Thresholds;

  std::uint16_t add_steps(const FlatForest::Tree& tree, std::int32_t position, int level,
                          const Thresholds& thresholds);
  void run_block(const double* features, std::int64_t stride, std::int64_t count, double* sums,
                 std::int8_t* rows) const;

  std::vector<Window> windows_;
  std::vector<Tree> trees_;
  std::vector<Step> steps_;
  std::vector<double> leaves_;
  int most_leaves_ = 0;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace onnx2expr::eval
