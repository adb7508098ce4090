#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// A bias, and a residual connection around it.
constexpr int kDeepestSum = 2;

/// The outer map of `mapped`, which is another linear map, as one; empty if that costs `budget` or more.
Expr composed(const Linear& outer, Expr mapped, double budget) {
  auto inner = as_linear(mapped);
  if (!inner || !outside(outer.summed, inner->weights.type()).empty() ||
      !within(outer.summed, inner->input.type()).empty())
    return {};
  // The inner sum's dimensions may have names that the outer weights use for others.
  Names taken = united(mapped[0].type().names(), outer.weights.type().names());
  for (std::string& name : inner->summed) {
    const std::string fresh = taken.emplace_back(unused_name(taken));
    inner->input = expr::rename(inner->input, {{name, fresh}});
    inner->weights = expr::rename(inner->weights, {{name, fresh}});
    name = fresh;
  }
  const Expr weights = sum_product(inner->weights, outer.weights, outer.summed);
  if (weights.type().cell() != inner->input.type().cell()) return {};
  const Expr result = sum_product(inner->input, weights, inner->summed);
  return best_product_cost(result) + best_product_cost(weights) < budget + best_product_cost(mapped) ? result
                                                                                                     : Expr();
}

Expr through_sum(const Linear& outer, Expr input, const Site& site, double budget, int depth) {
  if (!site.is_private(input) || input.type() != outer.input.type() ||
      stage_of(input) != stage_of(outer.input))
    return {};
  if (!input.is(BinaryOp::Add)) return composed(outer, input, budget);
  for (int side = 0; side < 2 && depth > 0; ++side) {
    const Expr other = sum_product(input[1 - side], outer.weights, outer.summed);
    const double left = budget - best_product_cost(other);
    if (const Expr result = through_sum(outer, input[side], site, left, depth - 1)) return result + other;
  }
  return {};
}

}  // namespace

// A * (B * x + c) becomes (A * B) * x + A * c. With a query's vector for A, that leaves one dot product.
Expr compose_linear(Expr value, const Site& site) {
  const auto outer = as_linear(value);
  if (!outer || !site.may_round()) return {};
  const Expr result = through_sum(*outer, outer->input, site, best_product_cost(value), kDeepestSum);
  return result && result.type() == value.type() ? result : Expr();
}

}  // namespace onnx2expr::opt
