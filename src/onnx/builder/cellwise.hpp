#pragma once

#include <functional>

#include "onnx/builder/value.hpp"

/// Cell-by-cell operations, with NumPy's broadcasting and ONNX's arithmetic: integers divide toward zero and
/// wrap around. Operands of two types meet in the floating or the wider one; Bool counts as an integer.
namespace onnx2expr::graph {

Value operator+(const Operand& left, const Operand& right);
Value operator-(const Operand& left, const Operand& right);
Value operator*(const Operand& left, const Operand& right);
Value operator/(const Operand& left, const Operand& right);
Value operator-(const Value& x);
/// The remainder with the dividend's sign.
Value fmod(const Operand& left, const Operand& right);
/// The remainder with the divisor's sign.
Value mod(const Operand& left, const Operand& right);
/// Has the base's type.
Value pow(const Operand& base, const Operand& exponent);

/// NaN if either is.
Value maximum(const Operand& left, const Operand& right);
Value minimum(const Operand& left, const Operand& right);
inline Value clip(const Value& x, const Operand& low, const Operand& high) {
  return minimum(maximum(x, low), high);
}

/// Each gives a Bool.
Value equal(const Operand& left, const Operand& right);
Value not_equal(const Operand& left, const Operand& right);
Value operator<(const Operand& left, const Operand& right);
Value operator<=(const Operand& left, const Operand& right);
Value operator>(const Operand& left, const Operand& right);
Value operator>=(const Operand& left, const Operand& right);
Value logical_and(const Value& left, const Value& right);
Value logical_or(const Value& left, const Value& right);
Value logical_not(const Value& x);
Value is_nan(const Value& x);

/// Vespa's own function, on a floating value.
Value apply(ir::UnaryOp op, const Value& x);
inline Value erf(const Value& x) { return apply(ir::UnaryOp::Erf, x); }
inline Value exp(const Value& x) { return apply(ir::UnaryOp::Exp, x); }
inline Value log(const Value& x) { return apply(ir::UnaryOp::Log, x); }
inline Value sigmoid(const Value& x) { return apply(ir::UnaryOp::Sigmoid, x); }
inline Value sqrt(const Value& x) { return apply(ir::UnaryOp::Sqrt, x); }
inline Value tanh(const Value& x) { return apply(ir::UnaryOp::Tanh, x); }
/// On a floating value, with results in this range.
Value compound(ir::CompoundOp op, const Value& x, const Range& range = {});
/// These take integers too.
Value relu(const Value& x);
Value abs(const Value& x);
Value floor(const Value& x);
Value ceil(const Value& x);
/// Halves go to the even neighbour.
Value round(const Value& x);

/// Never computes with the side that is not taken, so NaN and infinity there do no harm.
/// With two plain numbers the result is a Float.
Value select(const Value& condition, const Operand& then_value, const Operand& else_value);

/// As ONNX's Cast. Float16 and BFloat16 values are rounded here, and not after arithmetic.
Value cast(const Value& x, ElementType type);
/// The same numbers under another type, from a caller who knows that they fit it. Nothing rounds or wraps.
Value retype(const Value& x, ElementType type);
/// Brings whole numbers into an integer type, modulo its size.
Value wrap_around(const Value& x, ElementType type);
/// Strings as `ir::string_value`s, also if they were positions in a list of labels.
Value hashed(const Value& strings);

/// A lambda on doubles (see scalar.hpp). It may use nothing but its arguments and numbers.
using UnaryBody = std::function<Expr(Expr)>;
using BinaryBody = std::function<Expr(Expr, Expr)>;
/// The body's results must fit `type` and `range`. Without them, the result has the first operand's type.
Value map(const Value& x, ElementType type, const UnaryBody& body, const Range& range = {});
Value join(const Value& left, const Value& right, ElementType type, const BinaryBody& body,
           const Range& range = {});
inline Value map(const Value& x, const UnaryBody& body) { return map(x, x.type(), body); }
inline Value join(const Value& left, const Value& right, const BinaryBody& body) {
  return join(left, right, left.type(), body);
}

}  // namespace onnx2expr::graph
