#include <cmath>

#include "ir/rounding.hpp"
#include "opt/bounds.hpp"
#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// Floats of this size are one apart.
constexpr double kFloatShifter = 0x1.8p23;

/// `quick` where the cells of `input` are small enough, which one dot product tells, and else `general`.
Expr guarded(Expr input, double sum_of_squares, Expr quick, Expr general) {
  const Expr is_small =
      ir::binary(BinaryOp::Less, sum_product(input, input, input.type().names()), sum_of_squares);
  const std::vector<Expr> known = inputs_of(general);
  const double cost = cost_above(quick, known) + cost_above(is_small, {&input, 1}) + kFunctionCost;
  return cost < cost_above(general, known) ? ir::if_else(is_small, quick, general) : Expr();
}

/// Where(mask, x, c) with a mask smaller than x: while x is finite, it can be multiplied away.
Expr masked(Expr value) {
  const Expr body = value[2];
  if (!body.is(Kind::If) || !body[0].is(Kind::Parameter) || body[0].number() != 0) return {};
  const Expr mask = value[0];
  const Expr x = value[1];
  const bool keeps_if_set = body[2].is(Kind::Number);
  const Expr other = body[keeps_if_set ? 2 : 1];
  if (!other.is(Kind::Number) || body[keeps_if_set ? 1 : 2] != value.pool().parameter(1) ||
      x.type() != value.type())
    return {};
  if (mask.is(UnaryOp::IsNan) && mask[0] == x && !keeps_if_set) {
    return bounds_of(x).low >= other.number() ? extreme_of_pair(other, x, Aggregator::Max, x.type()) : Expr();
  }
  // The product's zero has the sign of x, which a c of -0 would not cover up.
  if (mask.is_scalar() || (other.is_number(0) && std::signbit(other.number()))) return {};
  const auto by_mask = [&](double kept, double replaced) {
    const Expr first = value.pool().number(keeps_if_set ? kept : replaced);
    return ir::map(mask, ir::if_else(body[0], first, value.pool().number(keeps_if_set ? replaced : kept)));
  };
  return guarded(x, 1e38, (x * by_mask(1, 0)) + by_mask(-0.0, other.number()), value);
}

/// One dot product tells that no cell at all is NaN.
Expr extreme_without_nan(Expr value) {
  if (!plain_extreme(value) || value[0].type() != value.type()) return {};
  const Expr cells = value[0][0];
  const Expr has_nan = ir::unary(UnaryOp::IsNan, sum_product(cells, cells, cells.type().names()));
  const std::vector<Expr> known{cells, value[0]};
  return cost_above(has_nan, known) < cost_above(value, known) ? ir::if_else(has_nan, value, value[0])
                                                               : Expr();
}

/// if(x > low, min(x, high), low), or the same without `high`. It also turns NaN into `low`.
Expr saturated(Expr value) {
  const Expr body = value[1];
  const Expr cell = value.pool().parameter(0);
  if (!body.is(Kind::If) || !body[2].is(Kind::Number) ||
      body[0] != ir::binary(BinaryOp::Greater, cell, body[2]))
    return {};
  const Expr above = body[1];
  const bool has_high = above.is(BinaryOp::Min) && above[0] == cell && above[1].is(Kind::Number) &&
                        above[1].number() >= body[2].number();
  if (!has_high && above != cell) return {};
  const Expr raised = extreme_of_pair(body[2], value[0], Aggregator::Max, value.type());
  const Expr form = has_high ? ir::binary(BinaryOp::Min, raised, above[1]) : raised;
  return cost_above(form, value.operands().first(1)) < cost_above(value, value.operands().first(1)) ? form
                                                                                                    : Expr();
}

/// The sum hides that this form rounds a small negative number to +0.
Expr rounded_in_sum(Expr value) {
  const Expr rounded = value[0];
  if (!rounded.is(Kind::Map) || rounded[0].type().cell() != CellType::Float ||
      rounded[1] != ir::round_half_to_even(value.pool().parameter(0))) {
    return {};
  }
  const Expr form = guarded(rounded[0], 0x1p43, (rounded[0] + kFloatShifter) - kFloatShifter, rounded);
  return form ? form + value[1] : Expr();
}

}  // namespace

Expr vectorize_lambdas(Expr value, const Site& /*site*/) {
  if (value.type().cell() != CellType::Float || !value.uses_document()) return {};
  if (value.is(Kind::Join)) {
    const Expr extreme = extreme_without_nan(value);
    return extreme ? extreme : masked(value);
  }
  if (value.is(Kind::Map) && value[0].type() == value.type()) return saturated(value);
  return value.is(BinaryOp::Add) ? rounded_in_sum(value) : Expr();
}

}  // namespace onnx2expr::opt
