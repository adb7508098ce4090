#include <algorithm>

#include "onnx/ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

enum class Kernel : std::uint8_t { Linear, Polynomial, Radial, Sigmoid };

Value dot_each(const Value& rows, const Value& vectors) { return einsum("nf,vf->nv", {rows, vectors}); }

/// -gamma * |row - vector|^2 for each row and vector.
Value radial_exponents(const Value& rows, const Value& vectors, double gamma) {
  // Multiplying the square out gives a matrix product, which is several times as fast. Its terms cancel, so
  // it serves only while they are small.
  constexpr double kLargestTerm = 32;
  // Keeps the terms finite, and is far enough for any kernel value to be 0.
  constexpr double kFarAway = 1e12;
  const Value center = mean(vectors, {0});
  const Value spokes = vectors - center;
  const Value lengths = sum(spokes * spokes, {1}) * gamma;
  const double largest = reduce(lengths, Aggregator::Max, {0}).constant().at(0);
  if (gamma > 1 / kFarAway && gamma < kFarAway / 1e3 && largest <= kLargestTerm) {
    const Value x = clip(rows - center, -kFarAway, kFarAway);
    return dot_each(x, spokes * (2 * gamma)) - lengths - sum(x * x, {1}, kKeepAxes) * gamma;
  }
  const Value differences = unsqueeze(rows, {1}) - vectors;
  return sum(differences * differences, {2}) * -gamma;
}

/// The kernel of each row with each support vector.
Value kernel_values(const Context& op, const Value& rows, std::int64_t vector_count) {
  const auto kernel = op.choice<Kernel>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const Value vectors = float_attribute(op, "support_vectors", {vector_count, rows.size(1)});
  if (kernel == Kernel::Linear) return dot_each(rows, vectors);

  std::vector<float> parameters = op.floats("kernel_params");
  if (parameters.empty()) parameters.resize(3);
  check_length("kernel_params", parameters.size(), 3);
  const float gamma = parameters[0];
  if (kernel == Kernel::Radial) return exp(radial_exponents(rows, vectors, gamma));
  const Value affine = dot_each(rows, vectors) * gamma + parameters[1];
  return kernel == Kernel::Sigmoid ? tanh(affine) : pow(affine, parameters[2]);
}

double first_offset(const Context& op) {
  check(!op.floats("rho").empty(), "rho is empty; expected the offset of the decision function");
  return op.floats("rho").front();
}

Value svm_regressor(Context& op) {
  const Value rows = cast(input_rows(op), ElementType::Float);
  const std::int64_t vector_count = op.integer("n_supports");
  const Value terms = vector_count > 0 ? kernel_values(op, rows, vector_count) : rows;
  const Value score =
      dot_each(terms, float_attribute(op, "coefficients", {1, terms.size(1)})) + first_offset(op);
  return transformed(op.flag("one_class") ? select(score > 0, 1.0, -1.0) : score, transform_of(op));
}

/// The one-against-one decisions of each row, and how each counts as votes.
struct Pairs {
  Value decisions;
  /// [classes, pairs]: 1 for a pair's first class, and -1 for its second.
  Value sides;
};

Pairs decide_pairs(const Context& op, const Value& rows, const Integers& sizes) {
  const auto count = std::ssize(sizes);
  const std::vector<float>& coefficients = op.floats("coefficients");
  Integers starts{0};
  for (const std::int64_t size : sizes) {
    check(size >= 0 && size <= std::ssize(coefficients),
          "vectors_per_class has the entry {}; expected 0 to {}", size, coefficients.size());
    starts.push_back(starts.back() + size);
  }
  const std::int64_t vector_count = starts.back();
  const std::int64_t pair_count = count * (count - 1) / 2;
  check_length("coefficients", coefficients.size(), cell_count({count - 1, vector_count}));
  const Value offsets = float_attribute(op, "rho", {pair_count});
  constexpr std::int64_t kMaxWeights = 1 << 26;
  if (cell_count({pair_count, std::max(vector_count, count)}) > kMaxWeights) {
    fail(ErrorKind::Limit,
         "{} pairs of classes and {} support vectors are past the limit of {} weights. Train with fewer of "
         "either",
         pair_count, vector_count, kMaxWeights);
  }

  std::vector<double> weights(pair_count * vector_count);
  std::vector<double> sides(count * pair_count);
  std::int64_t pair = 0;
  const auto copy_weights = [&](std::int64_t own_class, std::int64_t coefficient_row) {
    std::copy_n(coefficients.begin() + coefficient_row * vector_count + starts[own_class], sizes[own_class],
                weights.begin() + pair * vector_count + starts[own_class]);
  };
  for (std::int64_t first = 0; first < count; ++first) {
    for (std::int64_t second = first + 1; second < count; ++second, ++pair) {
      copy_weights(first, second - 1);
      copy_weights(second, first);
      sides[first * pair_count + pair] = 1;
      sides[second * pair_count + pair] = -1;
    }
  }
  const Value matrix = op.build().constant(ElementType::Float, {pair_count, vector_count}, weights);
  // A single decision goes on as a scalar, which Vespa has only in double.
  const Value sums = cast(dot_each(kernel_values(op, rows, vector_count), matrix),
                          pair_count == 1 ? ElementType::Double : ElementType::Float);
  return {sums + offsets, op.build().constant(ElementType::Float, {count, pair_count}, sides)};
}

Value most_voted(const Pairs& pairs) {
  if (pairs.sides.size(0) == 2) return squeeze(logical_not(pairs.decisions > 0), {1});
  // Wins less losses orders the classes as their wins do.
  return argmax(dot_each(select(pairs.decisions > 0, 1.0, -1.0), pairs.sides), 1);
}

constexpr double kTolerance = 0.005;
/// Two classes always stop within two sweeps. Searches with up to 20 classes found none that needs over six.
constexpr int kSweepsForTwo = 2;
constexpr int kSweeps = 8;

/// With two classes the state is one number: how far the first class's probability is from `pair`.
Expr distance_for_two(Expr pair) {
  const Expr rest = 1 - pair;
  std::vector<Expr> distances{0.5 - pair};
  while (std::ssize(distances) <= kSweepsForTwo) {
    const Expr start = distances.back();
    const Expr half = rest * start * start / (rest * rest + start * (start - rest));
    distances.push_back(-(pair * half * half) / (pair * pair + half * (half + pair)));
  }
  Expr result = distances.back();
  for (int sweep = kSweepsForTwo - 1; sweep >= 0; --sweep) {
    const Expr distance = distances[sweep];
    const Expr error = abs(distance) * maximum(rest - distance, pair + distance);
    result = choose(less(error, kTolerance / 2), distance, result);
  }
  return result;
}

Value couple_two(const Value& pairs) {
  std::vector<Expr> cells;
  for (std::int64_t row = 0; row < pairs.size(0); ++row) {
    ir::Pool& pool = pairs.builder().pool();
    const Expr pair = at(pairs, {pool.number(static_cast<double>(row)), pool.number(0)});
    const Expr distance = distance_for_two(pair);
    cells.push_back(pair + distance);
    cells.push_back((1 - pair) - distance);
  }
  return pairs.builder().from_cells(ElementType::Float, {pairs.size(0), 2}, cells);
}

/// The matrix Q of one row, for which the probabilities p minimize pQp.
Value quadratic_form(const Value& pairs, std::int64_t count) {
  Builder& build = pairs.builder();
  std::vector<double> positions(count * count);
  double next = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::int64_t j = i + 1; j < count; ++j) positions[i * count + j] = positions[j * count + i] = next++;
  }
  const Value first_wins = gather(pairs, build.constant(ElementType::Int64, {count, count}, positions));
  const Value row = along(build.iota(count), 0, 2);
  const Value column = along(build.iota(count), 1, 2);
  const Value losses = select(row > column, first_wins, select(row < column, 1 - first_wins, 0.0));
  return select(equal(row, column), sum(losses * losses, {1}, kKeepAxes), first_wins * (first_wins - 1));
}

Value couple_row(const Value& pairs, std::int64_t count) {
  Builder& build = pairs.builder();
  const Value form = quadratic_form(pairs, count);
  const auto quadratic = [](const Value& matrix, const Value& p) {
    return sum(matrix * p * unsqueeze(p, {1}), {0, 1});
  };

  Values states{build.full(form.type(), {count}, 1 / static_cast<double>(count))};
  while (std::ssize(states) <= kSweeps) {
    // Normalizing once for each sweep keeps the steps short, and Vespa limits the length of their chain.
    Value p = states.back();
    for (std::int64_t i = 0; i < count; ++i) {
      const Value row = take(form, 0, i);
      const Value direction =
          cast(equal(build.iota(count), static_cast<double>(i)), form.type()) / take(row, 0, i);
      p = p + quadratic(form - row, p) * (direction / sum(p, {0}));
    }
    states.push_back(p / sum(p, {0}));
  }
  Expr result = states.back().expr();
  for (int sweep = kSweeps - 1; sweep >= 0; --sweep) {
    const Value& p = states[sweep];
    const Value error = reduce(abs(matmul(form, p) - quadratic(form, p)), Aggregator::Max, {0});
    result = ir::if_else(less(error.expr(), kTolerance / static_cast<double>(count)), p.expr(), result);
  }
  return build.wrap(form.type(), result);
}

/// Class probabilities [rows, classes] from those of the pairs (0,1), (0,2), ..., (1,2), ..., each of which
/// says how likely the pair's first class is. This is the iteration of Wu, Lin and Weng that libsvm runs. It
/// stops as early as libsvm does, since the converged values differ from the model's in the third digit.
Value couple_pairs(const Value& pair_probabilities, std::int64_t class_count) {
  constexpr std::int64_t kMaxSteps = 2000;
  if (class_count == 2) return couple_two(pair_probabilities);
  if (class_count * pair_probabilities.size(0) > kMaxSteps) {
    fail(ErrorKind::Limit,
         "probabilities for {} classes and {} rows are past the limit of {} in all. Export the model without "
         "probabilities",
         class_count, pair_probabilities.size(0), kMaxSteps);
  }
  Values rows;
  for (std::int64_t row = 0; row < pair_probabilities.size(0); ++row) {
    rows.push_back(couple_row(take(pair_probabilities, 0, row), class_count));
  }
  return stack(rows, 0);
}

Value platt_probabilities(const Context& op, const Pairs& pairs) {
  constexpr float kLeast = 1e-7F;
  const Shape shape{pairs.decisions.size(1)};
  const Value logits =
      pairs.decisions * -float_attribute(op, "prob_a", shape) - float_attribute(op, "prob_b", shape);
  return couple_pairs(clip(sigmoid(logits), kLeast, 1 - kLeast), pairs.sides.size(0));
}

Values linear_svm_classifier(const Context& op, const Value& rows, const Classes& classes) {
  const Value weights = float_attribute(op, "coefficients", {classes.count(), rows.size(1)});
  const Value scores = dot_each(rows, weights) + first_offset(op);
  return {classes.at(argmax(scores, 1)), classes.name_columns(transformed(scores, transform_of(op)))};
}

Values svm_classifier(Context& op) {
  const Classes classes(op, "classlabels_ints");
  const Value rows = cast(input_rows(op), ElementType::Float);
  const Integers& sizes = op.integers("vectors_per_class");
  if (std::ranges::all_of(sizes, [](std::int64_t size) { return size == 0; })) {
    return linear_svm_classifier(op, rows, classes);
  }
  check(classes.count() >= 2, "expected at least two classes, but found {}", classes.count());
  check_length("vectors_per_class", sizes.size(), classes.count());
  const Pairs pairs = decide_pairs(op, rows, sizes);
  const Value label = classes.at(most_voted(pairs));
  const Transform transform = transform_of(op);
  if (!op.floats("prob_a").empty()) {
    return {label, classes.name_columns(transformed(platt_probabilities(op, pairs), transform))};
  }
  if (classes.count() > 2) return {label, transformed(pairs.decisions, transform)};
  const Value decisions = cast(pairs.decisions, ElementType::Float);
  return {label, classes.name_columns(both_classes(decisions, OtherClass::Negated, transform))};
}

}  // namespace

void register_support_vectors(Registry& registry) {
  registry.add("ai.onnx.ml.SVMClassifier", svm_classifier);
  registry.add("ai.onnx.ml.SVMRegressor", svm_regressor);
}

}  // namespace onnx2expr::ops
