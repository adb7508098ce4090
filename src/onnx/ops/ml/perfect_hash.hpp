#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onnx/builder/builder.hpp"

namespace onnx2expr::ops {

/// Gives each of a set of doubles a slot of its own, by steps that Vespa's two engines compute alike.
///
/// A key becomes a whole number. Its remainder by one prime picks a bucket. Its remainder by another, moved
/// by a displacement that was chosen for that bucket, is the slot.
class PerfectHash {
 public:
  /// The keys are finite and distinct.
  PerfectHash(graph::Builder& builder, std::span<const double> keys);

  std::int64_t slot_count() const { return slot_count_; }
  std::int64_t slot_of(double key) const;
  /// The same for each cell of a Double. What is no key, NaN included, gets some slot too.
  graph::Value slot_of(const graph::Value& x) const;

 private:
  struct Place {
    std::int64_t bucket = 0;
    /// The slot, before the displacement.
    std::int64_t start = 0;
  };

  double rough_shift(double key) const;
  Place place_of(double key) const;
  /// Fails if these primes leave two keys alike, or an engine's logarithm could give a key another shift.
  bool choose_displacements(std::span<const double> keys);

  /// Any other key is scaled by a power of two, its shift, until its mantissa is whole.
  bool are_keys_whole_;
  /// Keeps the steps of the shift away from the keys.
  double shift_offset_ = 0;
  std::int64_t slot_count_ = 0;
  std::int64_t bucket_count_ = 0;
  /// Each is at least the number of slots, so that a sum with it is never negative.
  graph::Integers displacements_;
  graph::Value displacement_table_;
};

}  // namespace onnx2expr::ops
