#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {

// A * (B * x + c) becomes (A * B) * x + A * c. With a query's vector for A, that leaves one dot product.
Expr compose_linear(Expr value, const Site& site) {
  const auto outer = as_linear(value);
  if (!outer || !site.may_round() || !site.is_private(outer->input)) return {};
  Expr mapped = outer->input;
  Expr shift;
  if (mapped.is(BinaryOp::Add)) {
    const int side = stage_of(mapped[0]) < stage_of(mapped[1]) ? 1 : 0;
    shift = mapped[1 - side];
    mapped = mapped[side];
    if (stage_of(shift) == stage_of(mapped) || mapped.type() != outer->input.type() ||
        !site.is_private(mapped))
      return {};
  }
  auto inner = as_linear(mapped);
  if (!inner || !outside(outer->summed, inner->weights.type()).empty() ||
      !within(outer->summed, inner->input.type()).empty())
    return {};

  // The inner sum's dimensions may have names that the outer weights use for others.
  Names taken = united(mapped[0].type().names(), outer->weights.type().names());
  for (std::string& name : inner->summed) {
    const std::string fresh = taken.emplace_back(unused_name(taken));
    inner->input = expr::rename(inner->input, {{name, fresh}});
    inner->weights = expr::rename(inner->weights, {{name, fresh}});
    name = fresh;
  }
  const Expr weights = sum_product(inner->weights, outer->weights, outer->summed);
  const Expr composed = sum_product(inner->input, weights, inner->summed);
  const bool keeps_cells =
      composed.type() == value.type() && weights.type().cell() == inner->input.type().cell();
  if (!keeps_cells || best_product_cost(composed) + best_product_cost(weights) >=
                          best_product_cost(mapped) + best_product_cost(value)) {
    return {};
  }
  return shift ? composed + sum_product(outer->weights, shift, outer->summed) : composed;
}

}  // namespace onnx2expr::opt
