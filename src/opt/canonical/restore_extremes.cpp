#include <cmath>
#include <optional>

#include "opt/learned.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// Where(condition, taken, other).
struct Choice {
  Expr condition;
  Expr taken;
  Expr other;
};

/// One side is a number.
std::optional<Choice> as_simple_choice(Expr value) {
  if (!value.is(Kind::Join) || !value[2].is(Kind::If) || value[2][0] != value.pool().parameter(0))
    return std::nullopt;
  const Expr body = value[2];
  const Expr cell = value.pool().parameter(1);
  if (body[1] == cell && body[2].is(Kind::Number)) return Choice{value[0], value[1], body[2]};
  if (body[2] == cell && body[1].is(Kind::Number)) return Choice{value[0], body[1], value[1]};
  return std::nullopt;
}

/// A choice between two tensors is the sum of two that each give a zero for the other's cells.
std::optional<Choice> as_choice(Expr value) {
  if (!value.is(BinaryOp::Add)) return as_simple_choice(value);
  const auto first = as_simple_choice(value[0]);
  const auto second = as_simple_choice(value[1]);
  const auto adds_nothing = [](Expr term) { return term.is_number(0) && std::signbit(term.number()); };
  if (!first || !second || first->condition != second->condition || !adds_nothing(first->other) ||
      !adds_nothing(second->taken)) {
    return std::nullopt;
  }
  return Choice{first->condition, first->taken, second->other};
}

/// The number that `scaled` is x times, where the product is NaN just if x is; else 0.
double slope_of(Expr scaled, Expr x) {
  const bool is_scaled =
      scaled.is(BinaryOp::Mul) && scaled[0] == x && scaled[1].is(Kind::Number) && is_moderate(scaled[1]);
  return is_scaled ? scaled[1].number() : 0;
}

Expr from_choice(const Choice& choice, const Type& type, const Site& site) {
  const Expr test = choice.condition;
  if (!test.is(Kind::Binary) || !is_ordering(test.binary_op())) return {};
  const bool is_limit_first = test[0].is(Kind::Number);
  const Expr x = test[is_limit_first ? 1 : 0];
  const Expr limit = test[is_limit_first ? 0 : 1];
  if (!limit.is(Kind::Number) || std::isnan(limit.number()) || x.type() != type) return {};
  const bool takes_above = (test.is(BinaryOp::Greater) || test.is(BinaryOp::GreaterEqual)) != is_limit_first;
  const Expr above = takes_above ? choice.taken : choice.other;
  const Expr below = takes_above ? choice.other : choice.taken;

  if (const double slope = slope_of(below, x); above == x && limit.is_number(0) && slope > 0)
    return ir::binary(slope <= 1 ? BinaryOp::Max : BinaryOp::Min, x, below);
  // Of 0 and -0, a comparison and a maximum may pick different ones.
  if (limit.is_number(0) && site.need() != Need::Hidden) return {};
  if (choice.taken == limit && choice.other == x)
    return ir::binary(takes_above ? BinaryOp::Min : BinaryOp::Max, x, limit);
  if (!takes_above || above != x || below != limit) return {};
  // This one turns NaN into the limit, which a maximum does not.
  const Expr cell = x.pool().parameter(0);
  return ir::map(x, ir::if_else(ir::binary(BinaryOp::Greater, cell, limit), cell, limit));
}

/// The maximum of two tensors tests the second for NaN. Of x and a multiple of x, both are NaN or neither.
Expr without_nan_test(Expr value) {
  if (!value.is(Kind::Join) || !value[2].is(Kind::If)) return {};
  const Expr first = value.pool().parameter(0);
  const Expr second = value.pool().parameter(1);
  if (slope_of(value[0], value[1]) == 0 && slope_of(value[1], value[0]) == 0) return {};
  for (const BinaryOp op : {BinaryOp::Max, BinaryOp::Min}) {
    if (value[2] == ir::if_else(ir::unary(UnaryOp::IsNan, second), second, ir::binary(op, first, second)))
      return ir::binary(op, value[0], value[1]);
  }
  return {};
}

}  // namespace

Expr restore_extremes(Expr value, const Site& site) {
  if (value.type().cell() != CellType::Float) return {};
  const auto choice = as_choice(value);
  return choice ? from_choice(*choice, value.type(), site) : without_nan_test(value);
}

}  // namespace onnx2expr::opt
