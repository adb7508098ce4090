#include <algorithm>
#include <cmath>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

using ir::BinaryOp;
using ir::UnaryOp;

/// The largest divisor that leaves every quotient of a rounded dividend far above 2^32.
constexpr double kSmallDivisor = 0x1p20;

/// Vespa's own operation on operands of one type. For integers, the result has this range.
Value combine(BinaryOp op, const Value& left, const Value& right, const Range& range = {}) {
  const ElementType type = arithmetic_type(left.type());
  const Shape shape = broadcast_shape(left.shape(), right.shape());
  if (has_no_cells(shape)) return left.builder().full(type, shape, 0);
  const ir::CellType cell = cell_type(type, range.hull(left.range()).hull(right.range()));
  const Expr result = ir::binary(op, aligned(left, shape, cell), aligned(right, shape, cell));
  return expanded(left.builder(), type, shape, result, range);
}

/// A sum, a difference or a product.
Value arithmetic(BinaryOp op, Step step, const Operand& left, const Operand& right) {
  const auto [a, b] = unify(left, right);
  if (is_floating(a.type())) return combine(op, a, b);
  const Range range = range_after(op, exact_range(a), exact_range(b));
  return exactly(step, arithmetic_type(a.type()), {a, b}, range, [op](const Values& x) {
    return combine(op, x[0], x[1], range_after(op, x[0].range(), x[1].range()));
  });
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

Range quotient_range(const Range& dividend, const Range& divisor) {
  const double largest = std::floor(dividend.magnitude() / std::max(1.0, divisor.low));
  return Range::between(dividend.low >= 0 && divisor.low >= 0 ? 0 : -largest, largest);
}

Value plain_quotient(const Values& operands) {
  const Range range = quotient_range(operands[0].range(), operands[1].range());
  const auto body = [&](Expr x, Expr y) { return range.low >= 0 ? floor(x / y) : (x - (x % y)) / y; };
  return divide_integers(operands[0], operands[1], body, range);
}

Value wide_quotient(const Value& a, const Value& b) {
  Range range = quotient_range(exact_range(a), b.range());
  // Up to here, three roundings move a whole quotient by less than a half.
  if (range.magnitude() > 0x1p49) return divide_wide(a, b).quotient;
  const Value multiple = join(a, fmod(a, b), ElementType::Double, [](Expr x, Expr rest) { return x - rest; });
  const auto body = [&](Expr x, Expr y) { return choose(equal(y, 0), 0, floor((x / y) + 0.5)); };
  return join(multiple, b, a.type(), body, range);
}

/// `x`, from a caller who knows that it lies in this range.
Value narrowed_to(const Value& x, const Range& range) {
  return range.magnitude() < kExactInDouble ? x.within(range.low, range.high) : x;
}

/// The remainder of a dividend that is not held, from 0 up to the divisor's size. Empty if that is too large.
Value short_remainder(const Value& a, const Value& b) {
  if (!is_held(b) || b.range().magnitude() > kExactInDouble) return {};
  const Value size = abs(retype(b, ElementType::Int64));
  const Value small = congruent(a, size);
  return small ? mod(small, size) : Value();
}

Value plain_extreme(BinaryOp op, Value a, Value b) {
  // With a NaN, the operation gives its first operand.
  if (b.range().maybe_nan ? !a.range().maybe_nan : a.uniform() && !a.range().maybe_nan) std::swap(a, b);
  const Range range = range_after(op, a.range(), b.range());
  if (b.range().maybe_nan)
    return join(
        a, b, a.type(), [op](Expr x, Expr y) { return choose(is_nan(y), y, ir::binary(op, x, y)); }, range);
  return retype(combine(op, a, b, range), a.type());
}

Value extreme(BinaryOp op, const Operand& left, const Operand& right) {
  const auto [a, b] = unify(left, right);
  const auto plain = [op](const Values& x) { return plain_extreme(op, x[0], x[1]); };
  if (a.wide() == nullptr && b.wide() == nullptr) return plain({a, b});
  // Rounding keeps the order, so the doubles give the result's double.
  Value nearest = plain({a, b});
  if (nearest.empty()) return nearest;
  if (nearest.range().magnitude() < kExactInDouble || (is_held(a) && is_held(b)))
    return with_rough(held(nearest), {a, b}, plain);
  if (!has_digits(a) || !has_digits(b)) return with_rough(nearest, {a, b}, plain);
  const Value chosen = select(op == BinaryOp::Max ? a > b : a < b, a, b);
  return with_rough(nearest.with_wide(std::make_shared<const Wide>(Wide{.digits = digits_of(chosen)})),
                    {a, b}, plain);
}

Value unary(UnaryOp op, const Value& x, ElementType type) {
  if (x.empty()) return x.builder().full(type, x.shape(), 0);
  const Expr operand = aligned(x, x.shape(), x.compact().type().cell());
  return expanded(x.builder(), type, x.shape(), ir::unary(op, operand), range_after(op, x.range()));
}

/// For whole exponents that are not negative.
Value power_by_squaring(Value base, const Value& exponent) {
  Value result = base.builder().full(base.type(), broadcast_shape(base.shape(), exponent.shape()), 1);
  for (int bit = 1; bit <= exponent.range().high; bit *= 2) {
    result = select(equal(fmod(exponent / bit, 2), 1), result * base, result);
    base = base * base;
  }
  return result;
}

Value plain_abs(const Values& operands) {
  const Value& x = operands[0];
  const ElementType type = arithmetic_type(x.type());
  if (range_after(UnaryOp::Fabs, x.range()).is_inside(Range::of(type))) return unary(UnaryOp::Fabs, x, type);
  return wrap_around(unary(UnaryOp::Fabs, x, ElementType::Int64), type);
}

Value whole_number(UnaryOp op, const Value& x) {
  return is_floating(x.type()) ? unary(op, settled(x), x.type()) : x;
}

}  // namespace

Value operator+(const Operand& left, const Operand& right) {
  return arithmetic(BinaryOp::Add, Step::Add, left, right);
}
Value operator-(const Operand& left, const Operand& right) {
  return arithmetic(BinaryOp::Sub, Step::Subtract, left, right);
}

Value operator*(const Operand& left, const Operand& right) {
  const auto [a, b] = unify(left, right);
  if (is_integer(a.type()) && byte_size(a.type()) == 4 &&
      product_range(a.range(), b.range()).magnitude() > kExactInDouble) {
    return wrap_around(join(a, b, ElementType::Int64, product_modulo, Range::between(-0x1p50, 0x1p50)),
                       a.type());
  }
  return arithmetic(BinaryOp::Mul, Step::Multiply, a, b);
}

Value operator/(const Operand& left, const Operand& right) {
  const auto [a, b] = unify(left, right);
  if (is_floating(a.type())) return combine(BinaryOp::Div, a, b);
  const bool is_plain = is_held(a) && is_held(b) && a.range().magnitude() <= kExactInDouble;
  if (a.empty() || b.empty() || (is_plain && a.wide() == nullptr)) return plain_quotient({a, b});
  if (b.range().magnitude() > kSmallDivisor) return is_plain ? plain_quotient({a, b}) : wide_quotient(a, b);
  if (!has_digits(a) || !has_digits(b)) refuse_lost_bits();
  return with_rough(is_plain ? plain_quotient({a, b}) : wide_quotient(a, b), {a, b}, plain_quotient);
}

Value operator-(const Value& x) { return is_floating(x.type()) ? unary(UnaryOp::Neg, x, x.type()) : 0 - x; }

Value fmod(const Operand& left, const Operand& right) {
  const auto [a, b] = unify(left, right);
  if (is_floating(a.type())) return combine(BinaryOp::Fmod, settled(a), settled(b));
  const double size = exact_range(b).magnitude();
  const double largest = size > kExactInDouble ? size : std::max(size - 1, 0.0);
  const Range dividend = exact_range(a);
  const Range range =
      Range::between(std::clamp(dividend.low, -largest, 0.0), std::clamp(dividend.high, 0.0, largest));
  if (is_held(a) && is_held(b))
    return held(divide_integers(a, b, [](Expr x, Expr y) { return x % y; }, range));
  const Value positive = is_held(a) ? Value() : short_remainder(a, b);
  if (!positive) return narrowed_to(divide_wide(a, b).remainder, range);
  const Value is_below = logical_and(a < 0, positive > 0);
  const Value result = range.low < 0 ? select(is_below, positive - abs(b), positive) : positive;
  return retype(result.within(range.low, range.high), a.type());
}

Value mod(const Operand& left, const Operand& right) {
  const auto [a, b] = unify(left, right);
  if (a.range().low >= 0 && b.range().low >= 0) return fmod(a, b);
  if (is_floating(a.type())) return join(settled(a), settled(b), remainder_like_divisor);
  const Range range = Range::between(std::min(b.range().low + 1, 0.0), std::max(b.range().high - 1, 0.0));
  if (is_held(b) && b.range().magnitude() <= kExactInDouble) {
    const Value small = is_held(a) ? a : congruent(a, abs(b));
    if (small) return divide_integers(small, b, remainder_like_divisor, range);
  }
  const Value rest = fmod(a, b);
  return narrowed_to(select(logical_and(not_equal(rest, 0), not_equal(rest < 0, b < 0)), rest + b, rest),
                     range);
}

Value pow(const Operand& base, const Operand& exponent) {
  const ElementType type = arithmetic_type((base.value ? base : exponent).value.type());
  if (is_floating(type)) {
    const auto [a, b] = unify(base, exponent);
    return retype(combine(BinaryOp::Pow, a, b), type);
  }
  if (!base.value) return pow(base.number, retype(exponent.value, ElementType::Float));
  const Value& x = base.value;
  const Value n = exponent.value ? exponent.value : x.builder().scalar(ElementType::Double, exponent.number);
  // ONNX Runtime multiplies for these two, and so wraps around. Other powers go through a double.
  if (n.uniform() == 2.0 || n.uniform() == 3.0)
    return broadcast_to(n.uniform() == 2.0 ? x * x : x * x * x, broadcast_shape(x.shape(), n.shape()));
  Value result = cast(pow(retype(x, ElementType::Double), n), type);
  if (byte_size(type) < 8 || x.uniform() == 2.0) return result;
  const bool counts = is_integer(n.type()) && n.range().is_inside(Range::between(0, 63));
  const double largest = std::pow(std::max(x.range().magnitude(), 1.0), n.range().high);
  if (counts && largest < kExactInDouble) return result.within(-largest, largest);
  return counts && x.is_constant() && n.is_constant() ? power_by_squaring(x, n) : result.with_wide(nullptr);
}

Value maximum(const Operand& left, const Operand& right) { return extreme(BinaryOp::Max, left, right); }
Value minimum(const Operand& left, const Operand& right) { return extreme(BinaryOp::Min, left, right); }

Value apply(UnaryOp op, const Value& x) {
  if (is_floating(arithmetic_type(x.type()))) return unary(op, x, x.type());
  return cast(apply(op, retype(x, ElementType::Double)), x.type());
}

Value relu(const Value& x) {
  return x.wide() != nullptr ? maximum(x, 0) : unary(UnaryOp::Relu, x, arithmetic_type(x.type()));
}

Value abs(const Value& x) {
  if (x.wide() == nullptr) return plain_abs({x});
  if (x.range().low >= 0) return x;
  const bool may_wrap = x.range().low <= -0x1p63;
  if (is_held(x) && !may_wrap) return with_rough(held(plain_abs({x})), {x}, plain_abs);
  if (!has_digits(x)) return with_rough(plain_abs({x}), {x}, plain_abs);
  return with_rough(may_wrap ? select(x < 0, -x, x) : maximum(x, -x), {x}, plain_abs);
}

Value floor(const Value& x) { return whole_number(UnaryOp::Floor, x); }
Value ceil(const Value& x) { return whole_number(UnaryOp::Ceil, x); }

Value round(const Value& x) {
  if (!is_floating(x.type()) || x.empty()) return x;
  const Range range = range_after(UnaryOp::Floor, x.range()).hull(range_after(UnaryOp::Ceil, x.range()));
  return compound(ir::CompoundOp::RoundToEven, settled(x), range);
}

Value compound(ir::CompoundOp op, const Value& x, const Range& range) {
  if (x.empty()) return x;
  const Expr operand = aligned(x, x.shape(), x.compact().type().cell());
  return expanded(x.builder(), x.type(), x.shape(), ir::compound(op, operand), range);
}

Value is_nan(const Value& x) {
  if (!x.range().maybe_nan) return x.builder().full(ElementType::Bool, x.shape(), 0);
  return unary(UnaryOp::IsNan, x, ElementType::Bool);
}

Value logical_not(const Value& x) { return unary(UnaryOp::Not, x, ElementType::Bool); }

}  // namespace onnx2expr::graph
