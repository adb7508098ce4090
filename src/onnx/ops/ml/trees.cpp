#include <algorithm>
#include <optional>

#include "onnx/ops/ml/common.hpp"
#include "onnx/ops/ml/totals.hpp"

namespace onnx2expr::ops {
namespace {

Expr plus(Expr value, double base) { return base == 0 ? value : value + base; }

std::vector<double> base_values(const Context& op, std::int64_t target_count) {
  return offsets_for("base_values", numbers_or_tensor(op, "base_values"), target_count);
}

Value regression(const Context& op, const Ensemble& ensemble, const Value& rows, Aggregate aggregate,
                 ElementType type) {
  const std::vector<Total> totals = tree_totals(ensemble, rows, aggregate, type);
  const std::vector<double> bases = base_values(op, ensemble.target_count);
  std::vector<Expr> cells;
  cells.reserve(totals.size());
  for (const Total& total : totals) cells.push_back(plus(total.value, bases[cells.size() % bases.size()]));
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

Prediction best_class(const Context& op, std::span<const Total> totals) {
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
struct SingleScore {
  std::int64_t target = 0;
  /// With no negative weight and no post-transform.
  bool is_probability = false;
};

std::optional<SingleScore> single_score(const Context& op, const Ensemble& ensemble) {
  const auto& weights = ensemble.weights;
  const bool has_both =
      std::ranges::adjacent_find(weights, std::not_equal_to(), &Weight::target) != weights.end();
  if (ensemble.target_count != 2 || weights.empty() || has_both ||
      numbers_or_tensor(op, "base_values").size() > 1)
    return std::nullopt;
  const bool has_negative =
      std::ranges::any_of(weights, [](const Weight& weight) { return weight.value < 0; });
  return SingleScore{weights.front().target, !has_negative && transform_of(op) == Transform::None};
}

Prediction two_classes(const Context& op, const Total& total, SingleScore single) {
  // A single base value is the first class's.
  const Value score = row_of(op, {plus(total.value, single.target == 0 ? base_values(op, 1).front() : 0)});
  const Value position = reshape(score > (single.is_probability ? 0.5 : 0.0), {1});
  if (single.target == 1) return {position, transformed(pad(score, {0, 1}, {0, 0}), transform_of(op))};
  const OtherClass other = single.is_probability ? OtherClass::OneMinus : OtherClass::Negated;
  return {position, both_classes(score, other, transform_of(op))};
}

Values tree_ensemble_classifier(Context& op) {
  const Classes classes(op, "classlabels_int64s");
  const Value rows = input_rows(op);
  const Ensemble ensemble = read_ensemble_by_ids(op, "class", classes.count(), rows.size(1));
  const std::vector<Total> totals = tree_totals(ensemble, rows, Aggregate::Sum, ElementType::Float);
  const std::optional<SingleScore> single = single_score(op, ensemble);

  Values positions;
  Values scores;
  for (std::int64_t row = 0; row < rows.size(0); ++row) {
    const auto own = std::span(totals).subspan(row * classes.count(), classes.count());
    const Prediction prediction =
        single ? two_classes(op, own[single->target], *single) : best_class(op, own);
    positions.push_back(cast(prediction.position, ElementType::Int64));
    scores.push_back(prediction.scores);
  }
  return {classes.at(concat(positions, 0)), classes.name_columns(concat(scores, 0))};
}

}  // namespace

void register_trees(Registry& registry) {
  registry.add("ai.onnx.ml.TreeEnsemble", tree_ensemble);
  registry.add("ai.onnx.ml.TreeEnsembleClassifier", tree_ensemble_classifier);
  registry.add("ai.onnx.ml.TreeEnsembleRegressor", tree_ensemble_regressor);
}

}  // namespace onnx2expr::ops
