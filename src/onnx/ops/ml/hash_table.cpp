#include "onnx/ops/ml/hash_table.hpp"

#include <algorithm>
#include <cmath>

#include "ir/rounding.hpp"
#include "onnx/ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

/// Up to here, a slot for every integer takes no more memory than a hash with its keys.
constexpr double kMostSlotsForEachKey = 4;

bool is_whole(double key) { return key == std::floor(key); }

Value table_of(Builder& builder, const std::vector<double>& values) {
  const bool are_floats = std::ranges::all_of(values, ir::is_float);
  const Value table =
      builder.constant(are_floats ? ElementType::Float : ElementType::Double, {std::ssize(values)}, values);
  const Range range = Range::of_cells(table.constant());
  return range.maybe_nan ? table : table.within(range.low, range.high);
}

}  // namespace

HashTable::HashTable(Builder& builder, std::span<const Entry> entries, double fallback) {
  std::vector<double> keys;
  for (const Entry& entry : entries) (std::isfinite(entry.key) ? keys : odd_keys_).push_back(entry.key);
  const auto [lowest, highest] = std::ranges::minmax(keys);
  lowest_key_ = lowest;
  slot_count_ = highest - lowest + 1;
  if (!std::ranges::all_of(keys, is_whole) ||
      slot_count_ > kMostSlotsForEachKey * static_cast<double>(keys.size())) {
    hash_.emplace(builder, keys);
    slot_count_ = static_cast<double>(hash_->slot_count());
  }

  // A slot that has no key gives the fallback, so it does no harm that 0 matches there.
  std::vector<double> stored(static_cast<std::size_t>(slot_count_));
  std::vector<double> values(stored.size() + 1, fallback);
  for (const auto& [key, value] : entries) {
    if (!std::isfinite(key)) {
      values.push_back(value);
      continue;
    }
    const auto slot = hash_ ? hash_->slot_of(key) : static_cast<std::int64_t>(key - lowest);
    stored[slot] = key;
    values[slot] = value;
  }
  if (hash_) keys_ = builder.constant(ElementType::Double, {std::ssize(stored)}, stored);
  values_ = table_of(builder, values);
}

Value HashTable::look_up(const Value& x) const { return gather(values_, slot_of(x)); }

Value HashTable::slot_of(const Value& x) const {
  if (hash_) {
    const Value slot = hash_->slot_of(x);
    return select(equal(gather(keys_, slot), x), slot, slot_of_miss(x));
  }
  const auto body = [&](Expr cell, Expr miss) {
    const Expr slot = lowest_key_ == 0 ? cell : cell - lowest_key_;
    const Expr is_inside = logical_and(greater(slot, -1), less(slot, slot_count_));
    return choose(logical_and(is_inside, equal(cell, floor(cell))), slot, miss);
  };
  const Value miss = slot_of_miss(x);
  return join(x, miss, ElementType::Int64, body, Range::between(0, miss.range().high));
}

Value HashTable::slot_of_miss(const Value& x) const {
  if (odd_keys_.empty()) return x.builder().scalar(ElementType::Int64, slot_count_);
  const auto body = [&](Expr cell) {
    Expr slot = cell.pool().number(slot_count_);
    double next = slot_count_;
    for (const double key : odd_keys_)
      slot = choose(std::isnan(key) ? is_nan(cell) : equal(cell, key), ++next, slot);
    return slot;
  };
  const double last = slot_count_ + static_cast<double>(odd_keys_.size());
  return map(x, ElementType::Int64, body, Range::between(slot_count_, last));
}

}  // namespace onnx2expr::ops
