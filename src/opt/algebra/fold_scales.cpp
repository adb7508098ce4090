#include <optional>

#include "ir/facts.hpp"
#include "opt/forms.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

struct Scaled {
  Expr value;
  BinaryOp op;
  Expr scale;

  Expr applied_to(Expr other) const { return ir::binary(op, other, scale); }
  bool fits(Expr weights) const { return outside(scale.type().names(), weights.type()).empty(); }
};

std::optional<Scaled> as_scaled(Expr value) {
  if (!value.is(BinaryOp::Mul) && !value.is(BinaryOp::Div)) return std::nullopt;
  const bool is_scale_first = value.is(BinaryOp::Mul) && !value[0].uses_features();
  const Scaled scaled{value[is_scale_first ? 1 : 0], value.binary_op(), value[is_scale_first ? 0 : 1]};
  if (scaled.value.type() != value.type() || scaled.scale.uses_features() || !is_moderate(scaled.scale))
    return std::nullopt;
  const ir::Range bounds = value.is(BinaryOp::Div) ? range_of(scaled.scale) : ir::Range{1, 1};
  if (bounds.low <= 0 && bounds.high >= 0) return std::nullopt;
  return scaled;
}

/// `value` times the scale at no cost, if it is made of learned layers and constants.
Expr absorbing(Expr value, const Scaled& scaled, const Site& site, int depth) {
  if (!value.uses_features()) return scaled.applied_to(value);
  if (!site.is_private(value) || depth == 0) return {};
  if (is_sum(value)) {
    const Expr left = absorbing(value[0], scaled, site, depth - 1);
    const Expr right = left ? absorbing(value[1], scaled, site, depth - 1) : Expr();
    return right ? ir::binary(value.binary_op(), left, right) : Expr();
  }
  const auto linear = as_linear(value);
  if (!linear || !scaled.fits(linear->weights) || !within(linear->summed, scaled.scale.type()).empty() ||
      !is_learned(*linear))
    return {};
  return sum_product(linear->input, scaled.applied_to(linear->weights), linear->summed);
}

Expr in_one_step(Expr value, const Site& site) {
  const auto outer = as_scaled(value);
  const auto inner = outer && site.is_private(outer->value) ? as_scaled(outer->value) : std::nullopt;
  if (!inner ||
      (!inner->scale.is_scalar() && !outer->scale.is_scalar() && inner->scale.type() != outer->scale.type()))
    return {};
  const Expr scale = outer->applied_to(inner->applied_to(value.pool().number(1)));
  // Whole hours / 60 / 60 are exact, and times a rounded 1 / 3600 they are not.
  const bool may_be_exact = has_round_cell(inner->scale) && has_round_cell(outer->scale);
  return may_be_exact && !(scale.is(Kind::Number) && is_round(scale.number())) ? Expr()
                                                                               : inner->value * scale;
}

constexpr int kDeepestSum = 5;

}  // namespace

// A shift before a linear map stays where it is: (x - mean) is exact where W * x - W * mean would cancel.
Expr fold_scales(Expr value, const Site& site) {
  // Vespa vectorizes a multiplication, and calls a function for each cell to negate.
  if (value.is(UnaryOp::Neg) && !value.is_scalar()) return value[0] * -1;
  if (!site.may_round()) return {};
  if (const Expr merged = in_one_step(value, site)) return merged;
  if (const auto after = as_scaled(value); after && value.uses_features()) {
    const Expr folded = absorbing(after->value, *after, site, kDeepestSum);
    return folded && folded.type() == value.type() ? folded : Expr();
  }
  const auto linear = as_linear(value);
  if (!linear || !site.is_private(linear->input)) return {};
  const auto before = as_scaled(linear->input);
  if (!before || !before->fits(linear->weights)) return {};
  if (has_round_cell(before->scale) && !is_learned(*linear)) return {};
  return sum_product(before->value, before->applied_to(linear->weights), linear->summed);
}

}  // namespace onnx2expr::opt
