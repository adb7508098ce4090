#include <algorithm>
#include <cmath>
#include <map>

#include "onnx/builder/numerals.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

Value compress_slices(Context& op) {
  const Value x = op.has("axis") ? op.input(0) : reshape(op.input(0), {-1});
  return compress(x, expect_rank(op.input(1), "a condition", 1), op.integer("axis", 0));
}

Value non_zero(Context& op) {
  Builder& build = op.build();
  const Value x = op.input(0);
  if (x.empty()) return build.full(ElementType::Int64, {x.rank(), 0}, 0);
  const Value is_picked = filled(cast(x, ElementType::Bool), all_axes(x), 0);
  Values coordinates;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value positions = along(slots_of(build.iota(x.shape()[axis])), axis, x.rank());
    coordinates.push_back(reshape(broadcast_to(positions, is_picked.shape()), {-1}));
  }
  const Value all = x.rank() > 0 ? stack(coordinates, 0) : build.full(ElementType::Int64, {0, 1}, 0);
  const Value picked = compress(all, reshape(is_picked, {-1}), 1);
  return picked.is_constant() ? build.constant(picked.constant()) : picked;
}

/// Unique's outputs but the first.
struct Groups {
  /// For each distinct row: the slot where it first occurs, and how often it does.
  Value firsts;
  Value counts;
  /// For each row: which of those it is.
  Value inverse;
};

/// Numbers that order as the cells do.
Value comparable(const Value& x) {
  if (x.type() != ElementType::String) return x;
  if (x.labels().empty() || is_numerals(x))
    unsupported("it orders text, which an expression can only compare. Look the strings up first");
  std::vector<std::string> sorted = x.labels();
  std::ranges::sort(sorted);
  Integers places;
  for (const std::string& label : x.labels())
    places.push_back(std::ranges::lower_bound(sorted, label) - sorted.begin());
  return gather(x.builder().integers(places), retype(x, ElementType::Int64));
}

/// NaN comes last, and equals itself.
Value comes_before(const Value& first, const Value& second) {
  if (!first.range().maybe_nan) return first < second;
  return logical_or(first < second, is_nan(first) < is_nan(second));
}

/// Whether row j of a matrix sorts before row i, at [i, j].
Value row_order(const Value& rows) {
  const Value is_before = comes_before(unsqueeze(rows, {0}), unsqueeze(rows, {1}));
  if (rows.size(1) == 1) return squeeze(is_before, {2});
  const Value columns =
      select(is_before, rows.builder().iota(rows.size(1)), static_cast<double>(rows.size(1)));
  const Value first_smaller = reduce(columns, Aggregator::Min, {2});
  return first_smaller < swap_axes(first_smaller, 0, 1);
}

/// Compares all pairs. A slot where `is_row` is false is in no group.
Groups groups_at_run_time(const Value& rows, const Value& is_row, bool is_sorted) {
  const Value slots = rows.builder().iota(rows.size(0));
  const auto last = static_cast<double>(rows.size(0) - 1);
  const auto and_is_row = [&](const Value& x) { return is_row.uniform() ? x : logical_and(x, is_row); };
  const Value is_before = row_order(rows);
  const Value is_same = and_is_row(equal(is_before, swap_axes(is_before, 0, 1)));
  const Value first_of_same = reduce(select(is_same, slots, last), Aggregator::Min, {1});
  const Value is_first = and_is_row(equal(first_of_same, slots));
  const Value is_earlier = is_sorted ? is_before : slots < unsqueeze(first_of_same, {1});
  const Value inverse = sum(logical_and(is_earlier, is_first), {1});
  const Value is_member = and_is_row(equal(unsqueeze(slots, {1}), inverse));
  const Value counts = sum(is_member, {1});
  const Shape shape{selection_where(counts > 0, true)};
  return {with_shape(reduce(select(is_member, slots, last), Aggregator::Min, {1}), shape),
          with_shape(counts, shape), inverse};
}

/// Sorts, since a constant may be far too long for all its pairs.
Groups groups_of_constant(const Value& rows, bool is_sorted) {
  const Tensor& cells = rows.constant();
  const std::int64_t width = rows.size(1);
  const Integers exact = is_floating(rows.type()) ? Integers(cells.size(), 0) : cells.to_int64s();
  // Integers with one double have one sign, whatever their type.
  const auto key = [&](std::int64_t offset) {
    const double cell = cells.at(offset);
    return std::tuple(std::isnan(cell), std::isnan(cell) ? 0 : cell,
                      static_cast<std::uint64_t>(exact[offset]));
  };
  const auto is_before = [&](std::int64_t first, std::int64_t second) {
    for (std::int64_t column = 0; column < width; ++column) {
      const auto [own, other] = std::pair(key((first * width) + column), key((second * width) + column));
      if (own != other) return own < other;
    }
    return false;
  };
  std::map<std::int64_t, Integers, decltype(is_before)> by_row(is_before);
  for (std::int64_t row = 0; row < rows.size(0); ++row) by_row[row].push_back(row);
  std::vector<Integers> members;
  for (auto& [first, all] : by_row) members.push_back(std::move(all));
  if (!is_sorted) std::ranges::sort(members);
  Integers firsts;
  Integers counts;
  Integers inverse(rows.size(0));
  for (const Integers& group : members) {
    for (const std::int64_t row : group) inverse[row] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  Builder& build = rows.builder();
  return {build.integers(firsts), build.integers(counts), build.integers(inverse)};
}

Values unique(Context& op) {
  Builder& build = op.build();
  const Value x = op.has("axis") ? op.input(0) : reshape(op.input(0), {-1});
  const int axis = x.axis(op.integer("axis", 0));
  const std::int64_t size = x.shape()[axis];
  Shape shape = x.shape();
  shape[axis] = slot_count(build, size);
  const Value slots = with_shape(x, shape);
  const Value rows = flatten(move_axis(comparable(slots), axis, 0), 1);
  const auto [firsts, counts, inverse] =
      x.is_constant() ? groups_of_constant(rows, op.flag("sorted"))
                      : groups_at_run_time(rows, mask_of(build, size), op.flag("sorted"));
  const Value positions = is_variable(size) ? gather(slots_of(build.iota(size)), firsts) : firsts;
  return {gather(slots, firsts, axis), positions, with_shape(inverse, {size}), counts};
}

}  // namespace

void register_selecting(Registry& registry) {
  constexpr std::string_view kMasked = "With run-time data, the result is a mask over its largest length";
  registry.add("Compress", compress_slices, kMasked);
  registry.add("NonZero", non_zero, kMasked);
  registry.add("Unique", unique, text("{}, and all pairs are compared", kMasked));
}

}  // namespace onnx2expr::ops
