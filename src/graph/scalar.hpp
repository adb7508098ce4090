#pragma once

#include "expr/build.hpp"

/// Shorthand for the scalar bodies of `map`, `join`, `generate` and `remap`, which compute in doubles.
/// expr/build.hpp has + - * / and %. Vespa writes out a term each time that a body uses it.
namespace onnx2expr::graph {

using expr::Expr;

/// An expression or a plain number.
struct Term {
  Term(Expr expression) : expression(expression) {}  // NOLINT(google-explicit-constructor)
  Term(double number) : number(number) {}            // NOLINT(google-explicit-constructor)

  Expr in(expr::Pool& pool) const { return expression ? expression : pool.number(number); }

  Expr expression;
  double number = 0;
};

inline Expr apply(expr::BinaryOp op, Expr left, Term right) {
  return expr::binary(op, left, right.in(left.pool()));
}
inline Expr choose(Expr condition, Term then_value, Term else_value) {
  return expr::if_else(condition, then_value.in(condition.pool()), else_value.in(condition.pool()));
}

inline Expr equal(Expr left, Term right) { return apply(expr::BinaryOp::Equal, left, right); }
inline Expr not_equal(Expr left, Term right) { return apply(expr::BinaryOp::NotEqual, left, right); }
inline Expr less(Expr left, Term right) { return apply(expr::BinaryOp::Less, left, right); }
inline Expr greater(Expr left, Term right) { return apply(expr::BinaryOp::Greater, left, right); }
inline Expr greater_equal(Expr left, Term right) { return apply(expr::BinaryOp::GreaterEqual, left, right); }
inline Expr logical_and(Expr left, Term right) { return apply(expr::BinaryOp::And, left, right); }
inline Expr logical_or(Expr left, Term right) { return apply(expr::BinaryOp::Or, left, right); }
/// Vespa's engines agree only if `right` is not NaN.
inline Expr maximum(Expr left, Term right) { return apply(expr::BinaryOp::Max, left, right); }
inline Expr minimum(Expr left, Term right) { return apply(expr::BinaryOp::Min, left, right); }
inline Expr pow(Expr left, Term right) { return apply(expr::BinaryOp::Pow, left, right); }

inline Expr abs(Expr x) { return expr::unary(expr::UnaryOp::Fabs, x); }
inline Expr ceil(Expr x) { return expr::unary(expr::UnaryOp::Ceil, x); }
inline Expr exp(Expr x) { return expr::unary(expr::UnaryOp::Exp, x); }
inline Expr floor(Expr x) { return expr::unary(expr::UnaryOp::Floor, x); }
inline Expr is_nan(Expr x) { return expr::unary(expr::UnaryOp::IsNan, x); }
inline Expr log(Expr x) { return expr::unary(expr::UnaryOp::Log, x); }
inline Expr sqrt(Expr x) { return expr::unary(expr::UnaryOp::Sqrt, x); }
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
