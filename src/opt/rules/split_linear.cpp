#include <algorithm>

#include "opt/bounds.hpp"
#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// W * (a - b) and W * a - W * b agree only while a and b are small: think of two timestamps.
constexpr double kLargestDistributed = 64;
constexpr std::size_t kMostParts = 256;

struct Part {
  Expr input;
  Expr weights;
};

/// Whether a sum has a document term that is worth less than the sum: smaller, and beside a query's term.
bool is_mixed_sum(Expr value) {
  if (!is_sum(value)) return false;
  if (value[0].uses_document() == value[1].uses_document() || stage_of(value[0]) == Stage::Constant ||
      stage_of(value[1]) == Stage::Constant) {
    return false;
  }
  const Expr own = value[value[0].uses_document() ? 0 : 1];
  const auto is_small = [](Expr term) { return bounds_of(term).magnitude() <= kLargestDistributed; };
  return own.type().cell_count() < value.type().cell_count() && is_small(value[0]) && is_small(value[1]);
}

/// Whether the map of this part gets much cheaper once it stands alone.
bool gains_alone(Expr part, const Linear& linear) {
  if (stage_of(part) < stage_of(linear.input)) return true;
  const bool is_repeated = repeated_part(part) && outside(linear.summed, repeated_part(part).type()).empty();
  return is_repeated || is_mixed_sum(part);
}

std::vector<Expr> concat_parts(Expr concat) {
  std::vector<Expr> parts;
  for (std::vector<Expr> pending{concat}; !pending.empty();) {
    const Expr part = pending.back();
    pending.pop_back();
    if (part.is(Kind::Concat) && part.name() == concat.name() && part.type().cell() == concat.type().cell() &&
        parts.size() + pending.size() < kMostParts) {
      pending.insert(pending.end(), {part[1], part[0]});
    } else {
      parts.push_back(part);
    }
  }
  return parts;
}

/// The parts side by side again, as one input with its weights.
Part joined(std::span<const Part> parts, const std::string& dimension, CellType cell) {
  if (parts.size() == 1) return parts[0];
  const Part left = joined(parts.first(parts.size() / 2), dimension, cell);
  const Part right = joined(parts.subspan(parts.size() / 2), dimension, cell);
  return {expr::cell_cast(expr::concat(left.input, right.input, dimension), cell),
          expr::cell_cast(expr::concat(left.weights, right.weights, dimension), cell)};
}

Expr over_concat(Expr value, const Linear& linear) {
  const std::string& dimension = linear.input.name();
  const CellType cell = linear.input.type().cell();
  std::vector<Part> alone;
  std::vector<Part> together;
  std::int64_t begin = 0;
  double saving = 0;
  for (const Expr part : concat_parts(linear.input)) {
    const std::int64_t size = part.type().size_of(dimension);
    const double share = best_product_cost(value) * static_cast<double>(size) /
                         static_cast<double>(linear.input.type().size_of(dimension));
    const bool is_alone = share > 2 * cellwise_cost(value.type()) && gains_alone(part, linear);
    (is_alone ? alone : together)
        .push_back({in_cells(part, cell), slice(linear.weights, dimension, begin, size)});
    saving += is_alone ? share : 0;
    begin += size;
  }
  if (saving == 0) return {};
  if (!together.empty()) alone.insert(alone.begin(), joined(together, dimension, cell));
  Expr sum;
  for (const auto& [input, weights] : alone) {
    const Expr term = sum_product(input, weights, linear.summed);
    sum = sum ? sum + term : term;
  }
  return broadcast(sum, value.type());
}

/// Scaling or shifting a concat of query and document parts would hide it from the map that follows.
Expr cellwise_by_parts(Expr value, const Site& site) {
  const Expr concat = value[0];
  if (!concat.is(Kind::Concat) || !site.is_private(concat) || concat.type() != value.type() ||
      value[1].uses_features() || concat[0].uses_document() == concat[1].uses_document() ||
      concat[0].is_scalar() || concat[1].is_scalar()) {
    return {};
  }
  const std::string& dimension = concat.name();
  const auto side = [&](Expr part, std::int64_t begin) {
    const Expr other = value[1].type().has(dimension)
                           ? slice(value[1], dimension, begin, part.type().size_of(dimension))
                           : value[1];
    return expr::binary(value.binary_op(), expr::cell_cast(part, concat.type().cell()), other);
  };
  const Expr left = side(concat[0], 0);
  return expr::concat(left, side(concat[1], concat[0].type().size_of(dimension)), dimension);
}

}  // namespace

Expr split_linear(Expr value, const Site& site) {
  if (value.is(Kind::Binary)) return cellwise_by_parts(value, site);
  const auto linear = as_linear(value);
  if (!linear || !value.uses_document()) return {};
  const Expr input = linear->input;
  if (input.is(Kind::Concat) && std::ranges::contains(linear->summed, input.name()))
    return over_concat(value, *linear);
  if (!site.may_round() || !is_mixed_sum(input)) return {};
  const Expr left = sum_product(input[0], linear->weights, linear->summed);
  return expr::binary(input.binary_op(), left, sum_product(input[1], linear->weights, linear->summed));
}

}  // namespace onnx2expr::opt
