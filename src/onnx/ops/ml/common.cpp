#include "onnx/ops/ml/common.hpp"

#include <algorithm>
#include <numbers>

#include "ir/forest.hpp"

namespace onnx2expr::ops {
namespace {

/// Winitzki's approximation of the inverse error function, with ONNX Runtime's constants and float steps.
Value probit(const Value& probability) {
  constexpr float kShape = 0.147F;
  // NOLINTNEXTLINE(modernize-use-std-numbers): the exact value gives other results.
  constexpr float kRoughPi = 3.14159F;
  const Value x = cast(probability, ElementType::Float) * 2 - 1;
  const Value logarithm = log((1 - x) * (1 + x));
  const Value shifted = logarithm * 0.5 + 2 / (kRoughPi * kShape);
  const Value size = sqrt(sqrt(shifted * shifted - logarithm * (1 / kShape)) - shifted);
  return cast(select(x < 0, -size, size) * std::numbers::sqrt2_v<float>, probability.type());
}

/// A softmax that leaves out the scores which are zero.
Value softmax_zero(const Value& scores) {
  const Value largest = reduce(scores, Aggregator::Max, {1}, kKeepAxes);
  const Value counts = abs(scores) > 1e-7F;
  const Value powers = select(counts, exp(scores - largest), 0.0);
  return select(counts, powers, scores * exp(-largest)) / sum(powers, {1}, kKeepAxes);
}

}  // namespace

Value input_rows(const Context& op) {
  const Value x = op.input(0);
  check((x.rank() == 1 || x.rank() == 2) && !x.empty(),
        "expected an input of shape [features] or [rows, features], but found {}", to_string(x.shape()));
  return x.rank() == 1 ? unsqueeze(x, {0}) : x;
}

Value float_attribute(const Context& op, std::string_view name, const Shape& shape) {
  const std::vector<float>& values = op.floats(name);
  check_length(name, values.size(), cell_count(shape));
  return op.build().constant(ElementType::Float, shape, {values.begin(), values.end()});
}

std::vector<double> numbers_in(const Context& op, std::string_view name) {
  check(op.tensor(name).element_type() != ElementType::String, "{} holds strings; expected numbers", name);
  return op.tensor(name).to_doubles();
}

std::vector<double> offsets_for(std::string_view name, std::vector<double> given, std::int64_t targets) {
  // Converters write a single 0 for a model that has no offsets.
  if (std::ranges::all_of(given, [](double offset) { return offset == 0; })) given.assign(targets, 0);
  check_length(name, given.size(), targets);
  return given;
}

void check_length(std::string_view name, std::size_t length, std::size_t expected) {
  check(length == expected, "{} has {} entries; expected {}", name, length, expected);
}

void check_tree_size(std::int64_t leaves) {
  if (leaves <= ir::kMaxForestLeaves) return;
  fail(
      ErrorKind::Limit,
      "the trees have more than {} leaves when written out for every row and target; use fewer rows or trees",
      ir::kMaxForestLeaves);
}

Classes::Classes(const Context& op, std::string_view integers_attribute)
    : texts_(op.strings("classlabels_strings")) {
  if (!texts_.empty()) return;
  integers_ = op.integers(integers_attribute);
  check(!integers_.empty(), "expected class labels in classlabels_strings or {}", integers_attribute);
  for (const std::int64_t label : integers_) texts_.push_back(std::to_string(label));
}

Value Classes::at(const Value& positions) const {
  Value indices = cast(positions, ElementType::Int64);
  if (integers_.empty()) return retype(indices, ElementType::String).with_labels(texts_);
  if (integers_ == axes_between(0, static_cast<int>(count()))) return indices;
  return gather(positions.builder().integers(integers_), indices);
}

Value Classes::name_columns(const Value& scores) const {
  return scores.size(-1) == count() ? scores.with_labels(texts_) : scores;
}

Transform transform_of(const Context& op) {
  return op.choice<Transform>("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Value transformed(const Value& scores, Transform transform) {
  if (transform == Transform::None) return scores;
  if (transform == Transform::Probit) return probit(scores);
  if (transform == Transform::Logistic) return sigmoid(scores);
  return transform == Transform::Softmax ? softmax(scores, {1}) : softmax_zero(scores);
}

Value both_classes(const Value& score, OtherClass other, Transform transform) {
  if (transform == Transform::Probit) {
    unsupported(
        "PROBIT on a binary classifier with a single score has no defined result for the second class; "
        "export the model with a score for each class");
  }
  const bool is_probability = other == OtherClass::OneMinus && transform == Transform::None;
  return transformed(concat({is_probability ? 1 - score : -score, score}, 1), transform);
}

}  // namespace onnx2expr::ops
