#include "onnx/ops/ml/coupling.hpp"

namespace onnx2expr::ops {
namespace {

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

}  // namespace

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

}  // namespace onnx2expr::ops
