#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "eval/mapped/steps.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::eval::mapped {
namespace {

/// A code with this bit is a hash. Any other holds the bytes of one short label, and so needs no comparison.
constexpr std::uint64_t kHashed = std::uint64_t{1} << 63;

std::uint64_t code_of(const std::string& label) {
  const std::size_t size = label.size();
  if (size > 7) return std::hash<std::string>{}(label) | kHashed;
  const auto byte = [&](std::size_t at) {
    return std::uint64_t{static_cast<unsigned char>(label[at])} << (8 * at);
  };
  std::uint64_t code = std::uint64_t{size} << 56U;
  // Reads that overlap cover each length without a loop.
  if (size >= 4) {
    std::uint32_t low = 0;
    std::uint32_t high = 0;
    std::memcpy(&low, label.data(), sizeof(low));
    std::memcpy(&high, label.data() + size - sizeof(high), sizeof(high));
    code |= low | (std::uint64_t{high} >> 8U << 32U);
  } else if (size > 0) {
    code |= byte(0) | byte(size / 2) | byte(size - 1);
  }
  return code;
}

std::uint64_t scrambled(std::uint64_t code) {
  constexpr std::uint64_t kOddConstant = 0x9e3779b97f4a7c15;
  code *= kOddConstant;
  return (code ^ (code >> 32U)) * kOddConstant;
}

/// Some columns of the rows of one step.
struct Keys {
  const Outcome& of;
  int width;
  const Columns& columns;

  const std::string& label(Row row, std::size_t at) const { return of.label(row, width, columns[at]); }

  std::uint64_t code(Row row) const {
    if (columns.size() == 1) return code_of(label(row, 0));
    std::uint64_t code = 0;
    for (std::size_t at = 0; at < columns.size(); ++at) code = scrambled(code ^ code_of(label(row, at)));
    return code | kHashed;
  }

  bool equals(Row row, const Keys& other, Row other_row) const {
    for (std::size_t at = 0; at < columns.size(); ++at) {
      if (label(row, at) != other.label(other_row, at)) return false;
    }
    return true;
  }

  /// Numbered rows need no table.
  bool are_positions() const { return of.is_numbered && !columns.empty(); }
};

/// The integer whose digits are exactly this label.
std::optional<std::int64_t> integer_of(const std::string& label) {
  const bool has_leading_zero = label.starts_with("-0") || (label.starts_with('0') && label.size() > 1);
  return has_leading_zero ? std::nullopt : parse_all<std::int64_t>(label);
}

std::size_t home_of(const std::vector<Slot>& slots, std::uint64_t code) {
  return (scrambled(code) >> 32U) & (slots.size() - 1);
}

/// Where the table has the key of `sought`'s row, or would have it.
std::size_t slot_of(const std::vector<Slot>& slots, const Keys& keys, std::uint64_t code, const Keys& sought,
                    Row row) {
  for (std::size_t at = home_of(slots, code);; at = (at + 1) & (slots.size() - 1)) {
    const Slot& slot = slots[at];
    if (slot.code == code && (code & kHashed) == 0) return at;
    if (slot.row == kNoRow || (slot.code == code && keys.equals(slot.row, sought, row))) return at;
  }
}

/// For each of the sought rows, the first that has its key.
void find_rows(const Outcome& index, const Keys& keys, const Keys& sought, std::vector<Row>& found) {
  found.resize(static_cast<std::size_t>(sought.of.rows));
  if (keys.are_positions()) {
    for (Row row = 0; row < sought.of.rows; ++row) {
      const std::int64_t position =
          sought.of.is_numbered ? row : integer_of(sought.label(row, 0)).value_or(-1);
      found[row] = position >= 0 && position < keys.of.rows ? static_cast<Row>(position) : kNoRow;
    }
    return;
  }
  // The slots of a large table are fetched from memory several at a time.
  constexpr Row kAhead = 32;
  std::array<std::uint64_t, kAhead> codes{};
  for (Row first = 0; first < sought.of.rows; first += kAhead) {
    const Row count = std::min(kAhead, sought.of.rows - first);
    for (Row at = 0; at < count; ++at) {
      codes[at] = sought.code(first + at);
      __builtin_prefetch(&index.slots[home_of(index.slots, codes[at])]);
    }
    for (Row at = 0; at < count; ++at)
      found[first + at] = index.slots[slot_of(index.slots, keys, codes[at], sought, first + at)].row;
  }
}

/// At least so many labels from "0" on. All numbered rows share them.
std::shared_ptr<const std::vector<std::string>> numerals_for(std::size_t count) {
  thread_local std::shared_ptr<std::vector<std::string>> numerals;
  if (numerals == nullptr || numerals->size() < count) {
    numerals = std::make_shared<std::vector<std::string>>(std::bit_ceil(count));
    std::ranges::generate(*numerals, [next = 0]() mutable { return std::to_string(next++); });
  }
  return numerals;
}

void require_rows(std::int64_t rows) {
  if (rows > limits::kCells) fail(ErrorKind::Limit, "a mapped tensor has more than {} rows", limits::kCells);
}

void take_rows(const Tensor& tensor, Outcome& outcome) {
  const std::int64_t rows = tensor.shape().front();
  require_rows(rows);
  outcome.rows = static_cast<Row>(rows);
  outcome.given = tensor.labels();
  outcome.is_numbered = outcome.given.empty();
  if (!outcome.is_numbered) return;
  outcome.numerals = numerals_for(static_cast<std::size_t>(rows));
  outcome.given = *outcome.numerals;
}

void build_index(const Keys& keys, Outcome& index) {
  const auto rows = static_cast<std::size_t>(keys.of.rows);
  index.second.assign(rows, kNoRow);
  if (keys.are_positions()) return;
  index.slots.assign(std::bit_ceil(3 * rows + 1), {});
  // Backwards, so that each chain is in the order of the rows.
  for (Row row = keys.of.rows - 1; row >= 0; --row) {
    const std::uint64_t code = keys.code(row);
    Slot& slot = index.slots[slot_of(index.slots, keys, code, keys, row)];
    index.second[row] = std::exchange(slot, {code, row}).row;
  }
}

void add_labels(const Keys& keys, Row row, Outcome& outcome) {
  for (std::size_t at = 0; at < keys.columns.size(); ++at) outcome.picked.push_back(&keys.label(row, at));
}

void add_pair(Row left, Row right, Outcome& outcome) {
  require_rows(++outcome.rows);
  outcome.first.push_back(left);
  outcome.second.push_back(right);
}

void join_rows(const Keys& left, const Outcome& index, const Keys& right, Outcome& joined) {
  const Columns all = all_columns(left.width);
  Columns rest = all_columns(right.width);
  std::erase_if(rest, [&](int column) { return std::ranges::contains(right.columns, column); });
  std::vector<Row> found;
  find_rows(index, right, left, found);
  for (Row row = 0; row < left.of.rows; ++row) {
    for (Row other = found[row]; other != kNoRow; other = index.second[other]) {
      add_pair(row, other, joined);
      add_labels({left.of, left.width, all}, row, joined);
      add_labels({right.of, right.width, rest}, other, joined);
    }
  }
}

void unite_rows(const Keys& left, const Keys& right, const Outcome& match, Outcome& united) {
  for (Row row = 0; row < left.of.rows; ++row) {
    add_pair(row, kNoRow, united);
    add_labels(left, row, united);
  }
  for (Row row = 0; row < right.of.rows; ++row) {
    if (match.first[row] != kNoRow) {
      united.second[match.first[row]] = row;
    } else {
      add_pair(kNoRow, row, united);
      add_labels(right, row, united);
    }
  }
}

/// In round r, every 2^(r+1)-th row of a group takes in the one that is 2^r further on. `second` has one
/// round after another.
void group_rows(const Keys& keys, const Outcome& index, Outcome& groups) {
  const auto rows = static_cast<std::size_t>(keys.of.rows);
  // Both stay empty while each group has one row.
  std::vector<bool> is_taken;
  std::vector<Row> members;
  for (Row head = 0; head < keys.of.rows; ++head) {
    if (!is_taken.empty() && is_taken[head]) continue;
    ++groups.rows;
    groups.first.push_back(head);
    add_labels(keys, head, groups);
    if (index.second[head] == kNoRow) continue;
    is_taken.resize(rows);
    members.clear();
    for (Row row = head; row != kNoRow; row = index.second[row]) {
      is_taken[row] = true;
      members.push_back(row);
    }
    groups.rounds = std::max(groups.rounds, std::bit_width(members.size() - 1));
    groups.second.resize(groups.rounds * rows, kNoRow);
    for (std::size_t at = 1; at < members.size(); ++at)
      groups.second[std::countr_zero(at) * rows + members[at & (at - 1)]] = members[at];
  }
}

/// A computed label is the integer of a double, so no other can be asked for.
double number_of(const std::string& label) {
  const std::optional<std::int64_t> integer = integer_of(label);
  const auto number = static_cast<double>(integer.value_or(0));
  const bool is_exact = number < 0x1p63 && static_cast<std::int64_t>(number) == integer;
  return is_exact ? number : std::numeric_limits<double>::quiet_NaN();
}

void sort_rows(const std::vector<double>& numbers, Outcome& sorted) {
  for (Row row = 0; row < std::ssize(numbers); ++row) {
    if (numbers[row] != row) sorted.rounds = 1;
    if (!std::isnan(numbers[row])) sorted.first.push_back(row);
  }
  if (sorted.rounds == 0) return;
  std::ranges::sort(sorted.first, {}, [&](Row row) { return numbers[row]; });
  for (const Row row : sorted.first) sorted.numbers.push_back(numbers[row]);
}

}  // namespace

void Steps::run(StepId id, std::span<const Outcome* const> outcomes, const Tensor* input,
                Outcome& outcome) const {
  const Step& step = steps_[id];
  outcome.rows = outcome.rounds = 0;
  outcome.first.clear();
  outcome.second.clear();
  outcome.numbers.clear();
  outcome.picked.clear();
  const auto keys_of = [&](StepId reader) {
    const Step& reading = steps_[reader];
    return Keys{*outcomes[reading.left], steps_[reading.left].width, reading.columns};
  };
  switch (step.kind) {
    case Step::Kind::Input: return take_rows(*input, outcome);
    case Step::Kind::Constant: return take_rows(constants_[step.left], outcome);
    case Step::Kind::Index: return build_index(keys_of(id), outcome);
    case Step::Kind::Match:
      return find_rows(*outcomes[step.right], keys_of(step.right), keys_of(id), outcome.first);
    case Step::Kind::Join: return join_rows(keys_of(id), *outcomes[step.right], keys_of(step.right), outcome);
    case Step::Kind::Union:
      return unite_rows(keys_of(steps_[step.right].right), keys_of(step.right), *outcomes[step.right],
                        outcome);
    case Step::Kind::Groups: return group_rows(keys_of(step.left), *outcomes[step.left], outcome);
    case Step::Kind::Numbers: {
      const Keys keys = keys_of(id);
      for (Row row = 0; row < keys.of.rows; ++row)
        outcome.numbers.push_back(keys.of.is_numbered ? row : number_of(keys.label(row, 0)));
      return;
    }
    case Step::Kind::Sorted: return sort_rows(outcomes[step.left]->numbers, outcome);
  }
}

}  // namespace onnx2expr::eval::mapped
