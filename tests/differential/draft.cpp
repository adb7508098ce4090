#include "differential/draft.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "support/raw_values.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using enum ElementType;

bool is_unsigned(ElementType type) {
  return type == UInt8 || type == UInt16 || type == UInt32 || type == UInt64;
}

/// Casting saturates, so the large integers become the ends of the narrower types.
std::vector<double> special_values(ElementType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_floating(type)) return {std::nan(""), kInfinity, -kInfinity, 100, -100, 0};
  if (byte_size(type) == 8) return {16777216, 16777217, -16777217, 0};
  return {16777217, 1e10, -1e10, 0};
}

bool is_ordinary(const Tensor& value, bool allows_nan) {
  const double bound = byte_size(value.element_type()) == 1 ? 255 : 100;
  return std::ranges::all_of(value.to_doubles(), [&](double cell) {
    return std::abs(cell) <= bound || (allows_nan && std::isnan(cell));
  });
}

}  // namespace

Integers Random::list(std::int64_t count, std::int64_t low, std::int64_t high) {
  Integers values(count);
  for (std::int64_t& value : values) value = between(low, high);
  return values;
}

Integers Random::permutation(std::int64_t count) {
  Integers values(count);
  std::iota(values.begin(), values.end(), 0);
  for (std::int64_t i = 1; i < count; ++i) std::swap(values[i], values[between(0, i)]);
  return values;
}

Draft::Draft(std::uint64_t seed, std::string op, int traits, const Setting& setting,
             const std::vector<Wire>& earlier)
    : Random(seed),
      op_(std::move(op)),
      setting_(setting),
      traits_(traits),
      earlier_(earlier),
      prefix_(text("{}{}_", op_.substr(op_.rfind('.') + 1), earlier.size())) {}

bool Draft::accepts(const Wire& wire) const {
  if (is_raw() && wire.value.element_type() == Float && (traits_ & kJumps) == 0) return true;
  if (!wire.is_exact && ((traits_ & kJumps) != 0 || wire.magnitude > 1000)) return false;
  return (traits_ & kSpecials) != 0 || is_ordinary(wire.value, (traits_ & kNans) != 0);
}

Tensor Draft::reuse(const std::vector<const Wire*>& candidates) {
  const Wire* wire = chance(is_raw() ? 90 : 50) ? candidates.back() : one_of(candidates);
  inputs_.push_back({*wire});
  return wire->value;
}

Tensor Draft::operand(const Types& types, int lowest_rank, int highest_rank) {
  std::vector<const Wire*> candidates;
  for (const Wire& wire : earlier_) {
    const bool fits = wire.value.rank() >= lowest_rank && wire.value.rank() <= highest_rank &&
                      std::ranges::contains(types, wire.value.element_type());
    if (fits && accepts(wire)) candidates.push_back(&wire);
  }
  if (!candidates.empty() && chance(90)) return reuse(candidates);
  const ElementType type = setting_.is_ranker && std::ranges::contains(types, Float) ? Float : one_of(types);
  return fresh(type, random_shape(static_cast<int>(between(lowest_rank, highest_rank))));
}

Tensor Draft::like(ElementType type, const Shape& shape) {
  std::vector<const Wire*> candidates;
  for (const Wire& wire : earlier_) {
    const bool fits = wire.value.element_type() == type && wire.value.shape() == shape;
    if (fits && accepts(wire)) candidates.push_back(&wire);
  }
  return !candidates.empty() && chance(50) ? reuse(candidates) : fresh(type, shape);
}

Tensor Draft::broadcastable(const Tensor& x, bool may_grow) {
  if (chance(40)) return like(x.element_type(), x.shape());
  Shape shape(x.shape().begin() + between(0, x.rank()), x.shape().end());
  for (std::int64_t& size : shape)
    size = size == 1 && may_grow ? between(1, 3) : one_of<std::int64_t>({1, size, size});
  if (may_grow && std::ssize(shape) == x.rank() && chance(30)) shape.insert(shape.begin(), between(1, 2));
  return like(x.element_type(), shape);
}

Tensor Draft::fresh(ElementType type, const Shape& shape) {
  if (is_raw() && type == Float)
    return given(Tensor::from_doubles(type, shape, raw_features(seed(), cell_count(shape))));
  const bool has_specials = !is_raw() && (traits_ & kSpecials) != 0 && type != Bool && chance(30);
  const bool is_uniform = chance(8);
  // Quarters tie often, and add and multiply exactly.
  const std::int64_t steps = !is_floating(type) ? 1 : chance(70) ? 4 : 9973;
  const std::int64_t high = type == Bool ? 1 : is_floating(type) ? 3 : 7;
  const std::int64_t low = type == Bool || is_unsigned(type) ? 0 : -high;
  std::vector<double> cells(cell_count(shape));
  for (double& cell : cells) {
    cell = static_cast<double>(between(low * steps, high * steps)) / static_cast<double>(steps);
    if (has_specials && chance(25)) cell = one_of(special_values(type));
    if (is_uniform) cell = cells.front();
  }
  if ((traits_ & kNans) != 0 && is_floating(type) && inputs_.empty() && chance(15)) {
    cells[between(0, std::ssize(cells) - 1)] = std::nan("");
  }
  return given(Tensor::from_doubles(type, shape, cells));
}

Tensor Draft::ranged(ElementType type, const Shape& shape, double low, double high) {
  const double steps = is_floating(type) ? 9973 : 1;
  std::vector<double> cells(cell_count(shape));
  for (double& cell : cells) {
    cell = static_cast<double>(between(std::llround(low * steps), std::llround(high * steps))) / steps;
  }
  return given(Tensor::from_doubles(type, shape, cells));
}

Tensor Draft::given(const Tensor& value) {
  const bool is_first = inputs_.empty();
  return append(value,
                chance(is_first ? 15 : 60) ? DraftInput::Source::Constant : DraftInput::Source::RunTime);
}

Tensor Draft::fixed(const Tensor& value) { return append(value, DraftInput::Source::Constant); }

Tensor Draft::fixed(const Integers& values) {
  return fixed(Tensor::from_int64s(Int64, {std::ssize(values)}, values));
}

Tensor Draft::append(const Tensor& value, DraftInput::Source source) {
  inputs_.push_back({{text("{}in{}", prefix_, inputs_.size()), value}, source});
  return value;
}

bool Draft::optional() {
  if (chance(50)) return true;
  omit();
  return false;
}

void Draft::attribute(std::string_view name, const std::string& value) {
  attributes_ += text("{}{} = {}", attributes_.empty() ? "" : ", ", name, value);
}

std::int64_t Draft::integer(std::string_view name, std::int64_t value) {
  attribute(name, std::to_string(value));
  return value;
}

Integers Draft::integers(std::string_view name, const Integers& values) {
  if (!values.empty()) attribute(name, to_string(values));
  return values;
}

void Draft::integers_or_input(std::string_view name, int since, const Integers& values) {
  if (opset() < since) {
    integers(name, values);
  } else {
    fixed(values);
  }
}

void Draft::number(std::string_view name, std::initializer_list<double> choices) {
  if (chance(70)) attribute(name, text("{:.6f}", one_of(choices)));
}

std::string Draft::word(std::string_view name, std::initializer_list<const char*> choices) {
  std::string choice = one_of(choices);
  attribute(name, text("\"{}\"", choice));
  return choice;
}

std::int64_t Draft::either_way(std::int64_t axis, int rank) {
  return opset() >= 11 && chance(50) ? axis - rank : axis;
}

int Draft::axis(int rank) {
  const std::int64_t position = between(0, rank - 1);
  integer("axis", either_way(position, rank));
  return static_cast<int>(position);
}

Integers Draft::some_axes(int rank) {
  Integers axes = permutation(rank);
  axes.resize(between(1, rank));
  for (std::int64_t& axis : axes) axis = either_way(axis, rank);
  return axes;
}

Shape Draft::random_shape(int rank) {
  Shape shape = list(rank, 1, rank <= 2 ? 6 : 4);
  if (!setting_.is_ranker || rank == 0) return shape;
  if (chance(80)) shape.front() = 1;
  if (rank == 3) shape[1] = between(1, 12);
  shape.back() = one_of({8, 16, 24, 48, 64});
  return shape;
}

std::vector<std::string> Draft::output_names() const {
  std::vector<std::string> names{prefix_ + "y"};
  for (int i = 1; i < output_count_; ++i) names.push_back(text("{}y{}", prefix_, i));
  return names;
}

std::string Draft::source() const {
  std::string result;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (nodes_[i] != '$') {
      result += nodes_[i];
    } else {
      result += std::isdigit(nodes_[i + 1]) != 0 ? inputs_.at(nodes_[++i] - '0').wire.name : prefix_;
    }
  }
  if (!result.empty()) return result;

  for (const std::string& name : output_names()) result += (result.empty() ? "" : ", ") + name;
  std::string arguments;
  for (const DraftInput& input : inputs_) arguments += input.wire.name + ", ";
  arguments.erase(arguments.find_last_not_of(", ") + 1);
  return text("{} = {}{}({})", result, op_, attributes_.empty() ? "" : text(" <{}> ", attributes_),
              arguments);
}

}  // namespace onnx2expr::testing
