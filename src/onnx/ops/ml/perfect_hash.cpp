#include "onnx/ops/ml/perfect_hash.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "onnx/ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

/// With these, about two in five pairs of primes serve.
constexpr double kSlotsForEachKey = 1.15;
constexpr double kBucketsForEachKey = 0.5;
/// Each failure makes the tables larger by this share, and so the next attempt likelier.
constexpr double kGrowth = 0.02;

/// Smaller keys take the shift of this one, which makes them whole too. Java's ldexp would overflow on their
/// own.
constexpr double kSmallestSize = std::numeric_limits<double>::min();
/// Some thousand times the error of a logarithm in any engine.
constexpr double kShiftMargin = 1e-9;
/// Added to a shift, it leaves a positive number.
constexpr int kShiftBias = 2048;

std::int64_t prime_from(double least) {
  for (auto candidate = std::max<std::int64_t>(std::llround(least), 2);; ++candidate) {
    std::int64_t divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor != 0) ++divisor;
    if (divisor * divisor > candidate) return candidate;
  }
}

bool is_small_whole(double key) { return key == std::floor(key) && std::fabs(key) <= kExactInDouble; }

std::int64_t modulo(std::int64_t number, std::int64_t prime) { return ((number % prime) + prime) % prime; }

/// `whole + addend` modulo a prime, where `whole` is within 2^54 and the addend is at least 2. Vespa's `%`
/// takes a step for each bit of the quotient, so an even multiple goes first, which a double still holds
/// exactly.
Expr modulo(Expr whole, Term addend, std::int64_t prime) {
  const auto divisor = static_cast<double>(prime);
  return (whole - (floor(whole / (2 * divisor)) * (2 * divisor)) + addend.in(whole.pool())) % divisor;
}

}  // namespace

PerfectHash::PerfectHash(Builder& builder, std::span<const double> keys)
    : are_keys_whole_(std::ranges::all_of(keys, is_small_whole)) {
  auto size = static_cast<double>(keys.size());
  for (int attempt = 0;; ++attempt) {
    shift_offset_ = 0.5 + ((attempt % 32) / 128.0);
    bucket_count_ = prime_from(size * kBucketsForEachKey);
    slot_count_ = prime_from(size * kSlotsForEachKey);
    if (choose_displacements(keys)) break;
    size += size * kGrowth;
  }
  displacement_table_ = builder.integers(displacements_);
}

double PerfectHash::rough_shift(double key) const {
  return shift_offset_ - (std::log(std::max(std::fabs(key), kSmallestSize)) * std::numbers::log2e);
}

PerfectHash::Place PerfectHash::place_of(double key) const {
  const int shift = are_keys_whole_ ? 0 : static_cast<int>(std::floor(rough_shift(key)));
  const auto whole =
      static_cast<std::int64_t>(are_keys_whole_ ? key : std::ldexp(key, shift) * kExactInDouble);
  return {modulo(whole + shift + kShiftBias, bucket_count_), modulo(whole, slot_count_)};
}

std::int64_t PerfectHash::slot_of(double key) const {
  const auto [bucket, start] = place_of(key);
  return (start + displacements_[bucket]) % slot_count_;
}

Value PerfectHash::slot_of(const Value& x) const {
  const Range any_bucket = Range::between(0, static_cast<double>(bucket_count_ - 1));
  const double largest = are_keys_whole_ ? kExactInDouble : std::numeric_limits<double>::max();
  const Value bounded = map(x, [&](Expr cell) {
    return choose(apply(ir::BinaryOp::LessEqual, abs(cell), largest), are_keys_whole_ ? floor(cell) : cell,
                  0);
  });
  Value whole = bounded;
  Value bucket;
  if (are_keys_whole_) {
    const auto body = [&](Expr cell) { return modulo(cell, kShiftBias, bucket_count_); };
    bucket = map(whole, ElementType::Int64, body, any_bucket);
  } else {
    const Value shift = map(bounded, [&](Expr cell) {
      return floor(shift_offset_ - (log(maximum(abs(cell), kSmallestSize)) * std::numbers::log2e));
    });
    whole = join(bounded, shift,
                 [](Expr cell, Expr by) { return apply(ir::BinaryOp::Ldexp, cell, by) * kExactInDouble; });
    // The shift parts the keys that have one mantissa.
    const auto body = [&](Expr cell, Expr by) { return modulo(cell, by + kShiftBias, bucket_count_); };
    bucket = join(whole, shift, ElementType::Int64, body, any_bucket);
  }
  const auto displaced = [&](Expr cell, Expr displacement) {
    return modulo(cell, displacement, slot_count_);
  };
  return join(whole, gather(displacement_table_, bucket), ElementType::Int64, displaced,
              Range::between(0, static_cast<double>(slot_count_ - 1)));
}

bool PerfectHash::choose_displacements(std::span<const double> keys) {
  const auto is_near_a_step = [&](double key) {
    return std::fabs(std::remainder(rough_shift(key), 1)) < kShiftMargin;
  };
  if (!are_keys_whole_ && std::ranges::any_of(keys, is_near_a_step)) return false;

  struct Bucket {
    std::int64_t number = 0;
    Integers starts;
  };
  std::vector<Bucket> buckets(bucket_count_);
  for (const double key : keys) {
    const auto [number, start] = place_of(key);
    buckets[number].number = number;
    buckets[number].starts.push_back(start);
  }
  std::erase_if(buckets, [](const Bucket& bucket) { return bucket.starts.empty(); });
  for (Bucket& bucket : buckets) {
    std::ranges::sort(bucket.starts);
    if (std::ranges::adjacent_find(bucket.starts) != bucket.starts.end()) return false;
  }

  // The fullest go first, while there is room.
  std::ranges::stable_sort(buckets, std::greater(),
                           [](const Bucket& bucket) { return bucket.starts.size(); });
  displacements_.assign(bucket_count_, slot_count_);
  std::vector<bool> is_taken(slot_count_);
  // Steps of the golden ratio reach every slot, and do not pile up behind a run of taken ones.
  const auto step = static_cast<std::int64_t>(static_cast<double>(slot_count_) / std::numbers::phi);
  std::int64_t displacement = 0;
  const auto is_blocked = [&](std::int64_t start) { return is_taken[(start + displacement) % slot_count_]; };
  for (const auto& [number, starts] : buckets) {
    for (std::int64_t tries = 0; std::ranges::any_of(starts, is_blocked); ++tries) {
      if (tries == slot_count_) return false;
      displacement = (displacement + step) % slot_count_;
    }
    for (const std::int64_t start : starts) is_taken[(start + displacement) % slot_count_] = true;
    displacements_[number] += displacement;
  }
  return true;
}

}  // namespace onnx2expr::ops
