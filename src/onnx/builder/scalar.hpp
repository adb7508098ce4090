#pragma once

#include "ir/build.hpp"

/// Shorthand for the scalar bodies of `map`, `join`, `generate` and `remap`, which compute in doubles.
/// ir/build.hpp has + - * / and %. Vespa writes out a term each time that a body uses it.
namespace onnx2expr::graph {

using ir::Expr;

/// An expression or a plain number.
struct Term {
  Term(Expr expression) : expression(expression) {}  // NOLINT(google-explicit-constructor)
  Term(double number) : number(number) {}            // NOLINT(google-explicit-constructor)

  Expr in(ir::Pool& pool) const { return expression ? expression : pool.number(number); }

  Expr expression;
  double number = 0;
};

inline Expr apply(ir::BinaryOp op, Expr left, Term right) {
  return ir::binary(op, left, right.in(left.pool()));
}
inline Expr choose(Expr condition, Term then_value, Term else_value) {
  return ir::if_else(condition, then_value.in(condition.pool()), else_value.in(condition.pool()));
}

inline Expr equal(Expr left, Term right) { return apply(ir::BinaryOp::Equal, left, right); }
inline Expr not_equal(Expr left, Term right) { return apply(ir::BinaryOp::NotEqual, left, right); }
inline Expr less(Expr left, Term right) { return apply(ir::BinaryOp::Less, left, right); }
inline Expr greater(Expr left, Term right) { return apply(ir::BinaryOp::Greater, left, right); }
inline Expr greater_equal(Expr left, Term right) { return apply(ir::BinaryOp::GreaterEqual, left, right); }
inline Expr logical_and(Expr left, Term right) { return apply(ir::BinaryOp::And, left, right); }
inline Expr logical_or(Expr left, Term right) { return apply(ir::BinaryOp::Or, left, right); }
/// `right` must not be NaN.
inline Expr maximum(Expr left, Term right) { return apply(ir::BinaryOp::Max, left, right); }
inline Expr minimum(Expr left, Term right) { return apply(ir::BinaryOp::Min, left, right); }
inline Expr pow(Expr left, Term right) { return apply(ir::BinaryOp::Pow, left, right); }

inline Expr abs(Expr x) { return ir::unary(ir::UnaryOp::Fabs, x); }
inline Expr ceil(Expr x) { return ir::unary(ir::UnaryOp::Ceil, x); }
inline Expr exp(Expr x) { return ir::unary(ir::UnaryOp::Exp, x); }
inline Expr floor(Expr x) { return ir::unary(ir::UnaryOp::Floor, x); }
inline Expr is_nan(Expr x) { return ir::unary(ir::UnaryOp::IsNan, x); }
inline Expr log(Expr x) { return ir::unary(ir::UnaryOp::Log, x); }
inline Expr sqrt(Expr x) { return ir::unary(ir::UnaryOp::Sqrt, x); }
inline Expr truncate(Expr x) { return choose(less(x, 0), ceil(x), floor(x)); }

/// `index * scale + offset`, less the steps that do nothing.
inline Expr affine(Expr index, std::int64_t scale, std::int64_t offset) {
  const auto shift = static_cast<double>(offset);
  if (scale == 0) return index.pool().number(shift);
  if (scale == -1) return shift - index;
  const Expr scaled = scale == 1 ? index : index * static_cast<double>(scale);
  if (offset == 0) return scaled;
  return offset > 0 ? scaled + shift : scaled - -shift;
}

}  // namespace onnx2expr::graph
