#include <algorithm>
#include <cmath>

#include "expr/rounding.hpp"
#include "graph/cellwise.hpp"
#include "graph/context.hpp"
#include "graph/movement.hpp"
#include "graph/operands.hpp"
#include "graph/scalar.hpp"

namespace onnx2expr::graph {
namespace {

using expr::BinaryOp;
using expr::UnaryOp;

/// Vespa's own operation on operands of one type. For integers, `range` is that of the exact result.
Value combine(BinaryOp op, const Value& left, const Value& right, const Range& range = {}) {
  const ElementType type = arithmetic_type(left.type());
  const Shape shape = broadcast_shape(left.shape(), right.shape());
  if (cell_count(shape) == 0) return left.builder().full(type, shape, 0);
  const expr::CellType cell = cell_type(type, range.hull(left.range()).hull(right.range()));
  const Expr result = expr::binary(op, aligned(left, shape, cell), aligned(right, shape, cell));
  return arithmetic_result(left.builder(), type, shape, result, range);
}

std::pair<Value, Value> arithmetic_operands(const Operand& left, const Operand& right) {
  auto operands = unify(left, right);
  note_if_inexact(operands.first);
  note_if_inexact(operands.second);
  return operands;
}

Value add_or_subtract(BinaryOp op, const Operand& left, const Operand& right) {
  const auto [a, b] = arithmetic_operands(left, right);
  if (is_floating(a.type())) return combine(op, a, b);
  const Range term = op == BinaryOp::Add ? b.range() : Range::between(-b.range().high, -b.range().low);
  const Range exact = Range::between(a.range().low + term.low, a.range().high + term.high);
  // Operands that may be inexact already have had their note.
  if (exact.magnitude() > kExactInDouble && a.range().hull(term).magnitude() <= kExactInDouble)
    note_lost_bits(a.builder());
  return combine(op, a, b, exact);
}

/// Congruent to the product of two 32-bit integers modulo 2^32, and small enough to be exact.
Expr product_modulo(Expr a, Expr b) {
  const Expr low_bits = b % 0x1p16;
  return (((a * ((b - low_bits) / 0x1p16)) % 0x1p16) * 0x1p16) + (a * low_bits);
}

bool may_be_zero(const Value& x) { return x.range().low <= 0 && x.range().high >= 0; }

/// An integer division or remainder, which gives 0 where the divisor is 0.
Value divide_integers(const Value& a, const Value& b, const BinaryBody& body, const Range& exact) {
  const auto guarded = [&](Expr x, Expr y) {
    return may_be_zero(b) ? choose(equal(y, 0), 0, body(x, y)) : body(x, y);
  };
  const ElementType type = arithmetic_type(a.type());
  if (exact.is_inside(Range::of(type))) return join(a, b, type, guarded, exact);
  return wrap_around(join(a, b, ElementType::Int64, guarded, exact), type);
}

Expr remainder_like_divisor(Expr a, Expr b) {
  const Expr remainder = a % b;
  return choose(logical_and(not_equal(remainder, 0), not_equal(less(remainder, 0), less(b, 0))),
                remainder + b, remainder);
}

Value extreme(BinaryOp op, const Operand& left, const Operand& right) {
  auto [a, b] = unify(left, right);
  const Range range{expr::apply(op, a.range().low, b.range().low),
                    expr::apply(op, a.range().high, b.range().high),
                    a.range().maybe_nan || b.range().maybe_nan};
  // With a NaN, Vespa's C++ engine gives the first operand.
  if (a.range().maybe_nan && b.range().maybe_nan) {
    return join(
        a, b, a.type(), [op](Expr x, Expr y) { return choose(is_nan(y), y, expr::binary(op, x, y)); }, range);
  }
  if (b.range().maybe_nan || (a.uniform() && !a.range().maybe_nan)) std::swap(a, b);
  return retype(combine(op, a, b, range), a.type());
}

Value unary(UnaryOp op, const Value& x, ElementType type, const Range& range) {
  if (x.empty()) return x.builder().full(type, x.shape(), 0);
  const Expr operand = aligned(x, x.shape(), x.expr().type().cell());
  return expanded(x.builder(), type, x.shape(), expr::unary(op, operand), range);
}

Value whole_number(UnaryOp op, const Value& x) {
  if (!is_floating(x.type())) return x;
  const Range& range = x.range();
  return unary(op, settled(x), x.type(),
               {expr::apply(op, range.low), expr::apply(op, range.high), range.maybe_nan});
}

/// Vespa's C++ engine rounds a scalar that divides float cells, and its Java engine does not. That last bit
/// decides a tie, as in quantizing with a computed scale.
Value with_settled_divisor(const Value& x) {
  const Expr quotient = x.expr();
  if (x.type() != ElementType::Float || x.empty() || !quotient.is(BinaryOp::Div)) return x;
  const Expr divisor = quotient[1];
  if (quotient.is_scalar() || !divisor.is_scalar() || divisor.is(expr::Kind::Number)) return x;
  return x.builder().wrap(x.type(), expr::binary(BinaryOp::Div, quotient[0], expr::round_to_float(divisor)),
                          x.range());
}

}  // namespace

Value operator+(const Operand& left, const Operand& right) {
  return add_or_subtract(BinaryOp::Add, left, right);
}
Value operator-(const Operand& left, const Operand& right) {
  return add_or_subtract(BinaryOp::Sub, left, right);
}

Value operator*(const Operand& left, const Operand& right) {
  const auto [a, b] = arithmetic_operands(left, right);
  if (is_floating(a.type())) return combine(BinaryOp::Mul, a, b);
  const Range exact = product_range(a.range(), b.range());
  if (exact.magnitude() > kExactInDouble) {
    if (byte_size(a.type()) == 4) {
      return wrap_around(join(a, b, ElementType::Int64, product_modulo, Range::between(-0x1p50, 0x1p50)),
                         a.type());
    }
    if (std::min(a.range().magnitude(), b.range().magnitude()) > 1) note_lost_bits(a.builder());
  }
  return combine(BinaryOp::Mul, a, b, exact);
}

Value operator/(const Operand& left, const Operand& right) {
  const auto [a, b] = arithmetic_operands(left, right);
  if (is_floating(a.type())) return combine(BinaryOp::Div, a, b);
  const double largest = std::floor(a.range().magnitude() / std::max(1.0, b.range().low));
  if (a.range().low >= 0 && b.range().low >= 0) {
    return divide_integers(a, b, [](Expr x, Expr y) { return floor(x / y); }, Range::between(0, largest));
  }
  return divide_integers(
      a, b, [](Expr x, Expr y) { return (x - (x % y)) / y; }, Range::between(-largest, largest));
}

Value operator-(const Value& x) {
  if (!is_floating(x.type())) return 0 - x;
  return unary(UnaryOp::Neg, x, x.type(), {-x.range().high, -x.range().low, x.range().maybe_nan});
}

Value fmod(const Operand& left, const Operand& right) {
  const auto [a, b] = arithmetic_operands(left, right);
  if (is_floating(a.type())) return combine(BinaryOp::Fmod, settled(a), settled(b));
  const double largest = std::max(b.range().magnitude() - 1, 0.0);
  const Range range =
      Range::between(std::clamp(a.range().low, -largest, 0.0), std::clamp(a.range().high, 0.0, largest));
  return divide_integers(a, b, [](Expr x, Expr y) { return x % y; }, range);
}

Value mod(const Operand& left, const Operand& right) {
  const auto [a, b] = arithmetic_operands(left, right);
  if (a.range().low >= 0 && b.range().low >= 0) return fmod(a, b);
  if (is_floating(a.type())) return join(settled(a), settled(b), remainder_like_divisor);
  const Range range = Range::between(std::min(b.range().low + 1, 0.0), std::max(b.range().high - 1, 0.0));
  return divide_integers(a, b, remainder_like_divisor, range);
}

Value pow(const Operand& base, const Operand& exponent) {
  const ElementType type = arithmetic_type((base.value ? base : exponent).value.type());
  if (is_floating(type)) {
    const auto [a, b] = unify(base, exponent);
    return retype(combine(BinaryOp::Pow, a, b), type);
  }
  if (!base.value) return pow(base.number, retype(exponent.value, ElementType::Float));
  // ONNX Runtime multiplies for these two, and so wraps around. Other powers go through a double.
  const std::optional<double> power = exponent.value ? exponent.value.uniform() : exponent.number;
  const Value& x = base.value;
  if (power == 2.0 || power == 3.0) {
    const Value result = power == 2.0 ? x * x : x * x * x;
    return exponent.value ? broadcast_to(result, broadcast_shape(x.shape(), exponent.value.shape())) : result;
  }
  if (byte_size(type) == 8) note_lost_bits(x.builder());
  return cast(pow(retype(x, ElementType::Double), exponent), type);
}

Value maximum(const Operand& left, const Operand& right) { return extreme(BinaryOp::Max, left, right); }
Value minimum(const Operand& left, const Operand& right) { return extreme(BinaryOp::Min, left, right); }

Value apply(UnaryOp op, const Value& x) {
  if (is_floating(arithmetic_type(x.type()))) return unary(op, x, x.type(), {});
  return cast(apply(op, retype(x, ElementType::Double)), x.type());
}

Value relu(const Value& x) {
  const Range& range = x.range();
  return unary(UnaryOp::Relu, x, arithmetic_type(x.type()),
               {std::max(range.low, 0.0), std::max(range.high, 0.0), range.maybe_nan});
}

Value abs(const Value& x) {
  const ElementType type = arithmetic_type(x.type());
  const Range range{0, x.range().magnitude(), x.range().maybe_nan};
  if (range.is_inside(Range::of(type))) return unary(UnaryOp::Fabs, x, type, range);
  return wrap_around(unary(UnaryOp::Fabs, x, ElementType::Int64, range), type);
}

Value floor(const Value& x) { return whole_number(UnaryOp::Floor, x); }
Value ceil(const Value& x) { return whole_number(UnaryOp::Ceil, x); }

Value round(const Value& x) {
  if (!is_floating(x.type())) return x;
  const Range& range = x.range();
  return map(settled(with_settled_divisor(x)), x.type(), expr::round_half_to_even,
             {std::floor(range.low), std::ceil(range.high), range.maybe_nan});
}

Value is_nan(const Value& x) {
  if (!x.range().maybe_nan) return x.builder().full(ElementType::Bool, x.shape(), 0);
  return unary(UnaryOp::IsNan, x, ElementType::Bool, {});
}

Value logical_not(const Value& x) { return unary(UnaryOp::Not, x, ElementType::Bool, {}); }

}  // namespace onnx2expr::graph
