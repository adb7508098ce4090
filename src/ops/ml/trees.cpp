#include <algorithm>

#include "ops/ml/common.hpp"
#include "ops/ml/totals.hpp"

namespace onnx2expr::ops {
namespace {

Expr plus(Expr value, double base) { return base == 0 ? value : value + base; }

/// ONNX Runtime leaves a target that got no weight at 0, without its base value.
Expr with_base(const Total& total, double base) {
  return choose(total.has_weight, plus(total.value, base), 0);
}

/// One for each target, and 0 unless the model has exactly that many.
std::vector<double> base_values(const Context& op, std::int64_t target_count) {
  std::vector<double> values = numbers_or_tensor(op, "base_values");
  if (!has_offset_for_each(op, "base_values", values.size(), target_count)) values.assign(target_count, 0);
  return values;
}

Value regression(const Context& op, const Ensemble& ensemble, const Value& rows, Aggregate aggregate,
                 ElementType type) {
  const std::vector<Total> totals = tree_totals(ensemble, rows, aggregate, type);
  const std::vector<double> bases = base_values(op, ensemble.target_count);
  std::vector<Expr> cells;
  cells.reserve(totals.size());
  for (const Total& total : totals) cells.push_back(with_base(total, bases[cells.size() % bases.size()]));
  return op.build().from_cells(type, {rows.size(0), ensemble.target_count}, cells);
}

Value tree_ensemble_regressor(Context& op) {
  const auto aggregate = op.choice<Aggregate>("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"});
  const Value rows = input_rows(op);
  const Ensemble ensemble = read_ensemble_by_ids(op, "target", op.integer("n_targets"), rows.size(1));
  return transformed(regression(op, ensemble, rows, aggregate, ElementType::Float), transform_of(op));
}

template <class Enum>
Enum numbered(const Context& op, std::string_view name, Enum last) {
  const std::int64_t number = op.integer(name);
  const auto limit = static_cast<std::int64_t>(last);
  check(number >= 0 && number <= limit, "{} is {}; expected 0 to {}", name, number, limit);
  return static_cast<Enum>(number);
}

Value tree_ensemble(Context& op) {
  const Value rows = input_rows(op);
  const Ensemble ensemble = read_ensemble_by_positions(op, rows.size(1));
  const Value scores =
      regression(op, ensemble, rows, numbered(op, "aggregate_function", Aggregate::Max), rows.type());
  return transformed(scores, numbered(op, "post_transform", Transform::Probit));
}

/// The scores of one row, and the position of its class.
struct Prediction {
  Value position;
  Value scores;
};

Value row_of(const Context& op, const std::vector<Expr>& cells) {
  return op.build().from_cells(ElementType::Float, {1, std::ssize(cells)}, cells);
}

Prediction one_class(const Context& op, const Total& total) {
  const Value score = row_of(op, {plus(total.value, base_values(op, 1).front())});
  return {reshape(score > 0, {1}), transformed(score, transform_of(op))};
}

Prediction many_classes(const Context& op, std::span<const Total> totals) {
  const std::vector<double> bases = numbers_or_tensor(op, "base_values");
  check(bases.size() <= totals.size(), "base_values has {} entries for {} classes", bases.size(),
        totals.size());
  std::vector<Expr> scores;
  std::vector<Expr> contenders;
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const bool has_base = i < bases.size();
    scores.push_back(has_base ? plus(totals[i].value, bases[i]) : totals[i].value);
    contenders.push_back(has_base ? scores[i] : choose(totals[i].has_weight, scores[i], -kInfinity));
  }
  return {argmax(row_of(op, contenders), 1), transformed(row_of(op, scores), transform_of(op))};
}

/// Converters give a binary classifier weights for one class only, and leave the other to the runtime.
struct BinaryWeights {
  bool are_for_one_class = false;
  bool are_probabilities = false;
};

BinaryWeights binary_weights(const Ensemble& ensemble) {
  const auto& weights = ensemble.weights;
  const bool one_class = !weights.empty() && std::ranges::adjacent_find(weights, std::not_equal_to(),
                                                                        &Weight::target) == weights.end();
  const bool has_negative =
      std::ranges::any_of(weights, [](const Weight& weight) { return weight.value < 0; });
  return {.are_for_one_class = one_class, .are_probabilities = one_class && !has_negative};
}

Prediction two_classes(const Context& op, const Total& first, const Total& second, BinaryWeights weights) {
  const std::vector<double> bases = numbers_or_tensor(op, "base_values");
  check(bases.size() <= 2, "base_values has {} entries for 2 classes", bases.size());
  const Transform transform = transform_of(op);
  const Expr first_score = with_base(first, bases.empty() ? 0 : bases[0]);
  // With two base values, ONNX Runtime derives both scores from the first class's weights.
  const Expr second_score = bases.size() == 2 ? plus(first.value, bases[1]) : second.value;
  const Expr opposite = bases.size() == 2 ? choose(first.has_weight, -second_score, 0) : first_score;

  const auto from_both = [&] { return transformed(row_of(op, {opposite, second_score}), transform); };
  const auto from_first = [&] {
    if (bases.size() == 2)
      return transformed(row_of(op, {first_score, first_score.pool().number(0)}), transform);
    const OtherClass other = weights.are_probabilities ? OtherClass::OneMinus : OtherClass::Negated;
    return both_classes(row_of(op, {first_score}), other, transform);
  };
  const Value deciding = row_of(op, {choose(second.has_weight, second_score, first_score)});
  const Value position = reshape(deciding > (weights.are_probabilities ? 0.5 : 0.0), {1});
  if (second.has_weight.is_number(1)) return {position, from_both()};
  if (second.has_weight.is_number(0)) return {position, from_first()};
  const Value both = from_both();
  return {position, select(row_of(op, {second.has_weight}) > 0, both, from_first())};
}

Values tree_ensemble_classifier(Context& op) {
  const Classes classes(op, "classlabels_int64s");
  const Value rows = input_rows(op);
  const Ensemble ensemble = read_ensemble_by_ids(op, "class", classes.count(), rows.size(1));
  const std::vector<Total> totals = tree_totals(ensemble, rows, Aggregate::Sum, ElementType::Float);
  const BinaryWeights weights = binary_weights(ensemble);

  Values positions;
  Values scores;
  for (std::int64_t row = 0; row < rows.size(0); ++row) {
    const auto own = std::span(totals).subspan(row * classes.count(), classes.count());
    const Prediction prediction = own.size() > 2    ? many_classes(op, own)
                                  : own.size() == 2 ? two_classes(op, own[0], own[1], weights)
                                                    : one_class(op, own[0]);
    positions.push_back(cast(prediction.position, ElementType::Int64));
    scores.push_back(prediction.scores);
  }
  Value position = concat(positions, 0);
  if (classes.count() == 1 && classes.are_strings())
    position = op.build().full(position.type(), position.shape(), 0);
  // Otherwise ONNX Runtime answers 0 or 1, whatever the integer labels are.
  const bool uses_labels =
      classes.are_strings() || classes.count() > 2 || (classes.count() == 2 && weights.are_for_one_class);
  return {uses_labels ? classes.at(position) : position, classes.name_columns(concat(scores, 0))};
}

}  // namespace

void register_trees(Registry& registry) {
  registry.add("ai.onnx.ml.TreeEnsemble", tree_ensemble);
  registry.add("ai.onnx.ml.TreeEnsembleClassifier", tree_ensemble_classifier);
  registry.add("ai.onnx.ml.TreeEnsembleRegressor", tree_ensemble_regressor);
}

}  // namespace onnx2expr::ops
