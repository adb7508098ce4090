#pragma once

#include <optional>
#include <span>

#include "onnx/ops/ml/perfect_hash.hpp"

namespace onnx2expr::ops {

/// A function from doubles to numbers, held in dense constants. A lookup takes the same few steps however
/// many keys there are.
class HashTable {
 public:
  struct Entry {
    double key = 0;
    double value = 0;
  };

  /// The keys are distinct, and at least one is finite. A NaN key matches every NaN.
  HashTable(graph::Builder& builder, std::span<const Entry> entries, double fallback);

  /// For each cell of a Double, the value of its key or else the fallback. The result is a Float if floats
  /// hold all of those, and otherwise a Double.
  graph::Value look_up(const graph::Value& x) const;

 private:
  graph::Value slot_of(const graph::Value& x) const;
  graph::Value slot_of_miss(const graph::Value& x) const;

  /// Whole keys that lie close together need no hash: their slot is their distance from the lowest.
  std::optional<PerfectHash> hash_;
  double lowest_key_ = 0;
  double slot_count_ = 0;
  /// NaN and the infinities, which have no hash.
  std::vector<double> odd_keys_;
  graph::Value keys_;
  /// One for each slot, then the fallback, then one for each odd key.
  graph::Value values_;
};

}  // namespace onnx2expr::ops
