#include <cmath>

#include "ir/facts.hpp"
#include "opt/forms.hpp"
#include "vespa/content_node/cost.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {
namespace {

/// Floats of this size are one apart.
constexpr double kFloatShifter = 0x1.8p23;

/// `quick` where the cells of `input` are small enough, which one dot product tells, and else `general`.
Expr guarded(Expr input, double sum_of_squares, Expr quick, Expr general, const Site& site) {
  const Expr is_small =
      ir::binary(BinaryOp::Less, sum_product(input, input, input.type().names()), sum_of_squares);
  const std::vector<Expr> known = inputs_of(general);
  const double cost = site.target().cost_above(quick, known) +
                      site.target().cost_above(is_small, {&input, 1}) + kFunctionCost;
  return cost < site.target().cost_above(general, known) ? ir::if_else(is_small, quick, general) : Expr();
}

/// Where(mask, x, c) with a mask smaller than x: while x is finite, it can be multiplied away.
Expr masked(Expr value, const Site& site) {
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
    return range_of(x).low >= other.number() ? extreme_of_pair(other, x, Aggregator::Max, x.type()) : Expr();
  }
  // The product's zero has the sign of x, which a c of -0 would not cover up.
  if (mask.is_scalar() || (other.is_number(0) && std::signbit(other.number()))) return {};
  const auto by_mask = [&](double kept, double replaced) {
    const Expr first = value.pool().number(keeps_if_set ? kept : replaced);
    return ir::map(mask, ir::if_else(body[0], first, value.pool().number(keeps_if_set ? replaced : kept)));
  };
  return guarded(x, 1e38, (x * by_mask(1, 0)) + by_mask(-0.0, other.number()), value, site);
}

/// One dot product tells that no cell at all is NaN.
Expr extreme_without_nan(Expr value, const Site& site) {
  const Expr cells = value[0];
  const Expr plain = ir::reduce(cells, value.aggregator(), value.names());
  const Expr has_nan = ir::unary(UnaryOp::IsNan, sum_product(cells, cells, cells.type().names()));
  const std::vector<Expr> known{cells, plain};
  const bool is_cheaper = site.target().cost_above(has_nan, known) < site.target().cost_above(value, known);
  return is_cheaper ? ir::if_else(has_nan, value, plain) : Expr();
}

/// if(x > low, min(x, high), low), or the same without `high`. It also turns NaN into `low`.
Expr saturated(Expr value, const Site& site) {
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
  return cheapest({value, form}, value[0], site);
}

/// The sum hides that this form rounds a small negative number to +0.
Expr rounded_in_sum(Expr value, const Site& site) {
  const Expr rounded = value[0];
  if (!rounded.is(ir::CompoundOp::RoundToEven) || rounded[0].type().cell() != CellType::Float) return {};
  const Expr form = guarded(rounded[0], 0x1p43, (rounded[0] + kFloatShifter) - kFloatShifter, rounded, site);
  return form ? form + value[1] : Expr();
}

}  // namespace

Expr vectorize_lambdas(Expr value, const Site& site) {
  if (value.type().cell() != CellType::Float || !value.uses_document()) return {};
  if (value.is(Kind::Extreme)) return extreme_without_nan(value, site);
  if (value.is(Kind::Join)) return masked(value, site);
  if (value.is(Kind::Map) && value[0].type() == value.type()) return saturated(value, site);
  return value.is(BinaryOp::Add) ? rounded_in_sum(value, site) : Expr();
}

}  // namespace onnx2expr::vespa
