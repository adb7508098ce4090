#include <algorithm>
#include <cmath>
#include <numbers>

#include "onnx/builder/operands.hpp"
#include "onnx/builder/wide.hpp"
#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

int width(ElementType type) { return 8 * static_cast<int>(byte_size(type)); }

Expr scaled(Expr x, Expr power_of_two) { return apply(ir::BinaryOp::Ldexp, x, power_of_two); }

/// The bits of the largest magnitude, less the sign.
int bits_needed(const Range& range) {
  const double largest = std::max(range.high, -range.low - 1);
  return largest < 1 ? 1 : std::ilogb(largest) + 1;
}

/// Applies `combine` to each pair of bits, along an extra axis, and adds the results up again.
Value bitwise(const Value& left, const Value& right, const Range& range,
              Value (*combine)(const Value&, const Value&)) {
  if (!is_held(left) || !is_held(right) || range.magnitude() >= kExactInDouble) {
    const Digits a = digits_of(left);
    const Digits b = digits_of(right);
    const auto digit = [&](int place) {
      return bitwise(a[place], b[place], a[place].range().hull(b[place].range()), combine);
    };
    return from_digits({digit(0), digit(1), digit(2)}, left.type(), Range::of(left.type()));
  }
  const int count = bits_needed(range);
  const double end = std::ldexp(1.0, count);
  std::vector<double> weights(count);
  for (int bit = 0; bit < count; ++bit) weights[bit] = std::ldexp(1.0, bit);
  // In two's complement, the sign bit has a negative weight.
  if (range.low < 0) weights.push_back(-end);
  const Value weight = left.builder().constant(ElementType::Double, {std::ssize(weights)}, weights);
  const auto bits = [&](const Value& x) {
    return join(unsqueeze(x, {-1}), weight, ElementType::Bool,
                [](Expr a, Expr w) { return abs(floor(a / abs(w)) % 2); });
  };
  const Value total = sum(combine(bits(left), bits(right)) * weight, {-1});
  return retype(total.within(range.low < 0 ? -end : 0, end - 1), left.type());
}

Value bitwise_and(Context& op) {
  const Value left = op.input(0);
  const Value right = op.input(1);
  // An operand that is not negative bounds the result.
  Range range = left.range().hull(right.range());
  for (const Range& own : {left.range(), right.range()}) {
    if (own.low >= 0 && (range.low < 0 || own.high < range.high)) range = own;
  }
  if (range.low < 0 || range.high >= kExactInDouble) return bitwise(left, right, range, logical_and);
  const int count = bits_needed(range);
  const Value modulus = op.build().scalar(ElementType::Int64, std::ldexp(1.0, count));
  const Value a = congruent(left, modulus);
  const Value b = congruent(right, modulus);
  // A mask of ones is a remainder.
  const bool keeps_all = right.uniform() == std::ldexp(1.0, count) - 1;
  return retype(keeps_all ? broadcast_to(low_bits(a, count), broadcast_shape(left.shape(), right.shape()))
                          : bitwise(a, b, range, logical_and),
                left.type());
}

Range joint_range(const Context& op) { return op.input(0).range().hull(op.input(1).range()); }

Value bitwise_or(Context& op) { return bitwise(op.input(0), op.input(1), joint_range(op), logical_or); }

Value bitwise_xor(Context& op) {
  return bitwise(op.input(0), op.input(1), joint_range(op),
                 [](const Value& a, const Value& b) { return not_equal(a, b); });
}

Value bitwise_not(Context& op) {
  const Value x = op.input(0);
  // The largest uint64 is no double, but wraps around to -1.
  if (x.type() == ElementType::UInt64) return (0 - x) - 1;
  const Range all = Range::of(x.type());
  return (all.low < 0 ? -1 : all.high) - x;
}

/// `x` divided by 2^count, rounded down. A double holds x.
Value shifted_right(const Value& x, const Value& count, ElementType type) {
  const auto at = [](double end, double distance) {
    return Range::exactly(std::floor(end / std::exp2(distance)));
  };
  const Range& cells = x.range();
  const Range range = at(cells.low, count.range().low)
                          .hull(at(cells.low, count.range().high))
                          .hull(at(cells.high, count.range().low))
                          .hull(at(cells.high, count.range().high));
  return held(join(x, count, type, [](Expr a, Expr n) { return floor(scaled(a, 0 - n)); }, range));
}

Value bit_shift(Context& op) {
  const Value x = op.input(0);
  const double bits = width(x.type());
  // A negative distance shifts every bit out, as a long one does.
  const Value distance = op.input(1);
  const Range& asked = distance.range();
  const Value count = map(
      distance, ElementType::Int64,
      [&](Expr n) { return asked.low < 0 ? choose(less(n, 0), bits, minimum(n, bits)) : minimum(n, bits); },
      Range::between(std::clamp(asked.low, 0.0, bits), asked.low < 0 ? bits : std::min(asked.high, bits)));
  if (op.choice("direction", {"LEFT", "RIGHT"}) == "RIGHT") {
    if (is_held(x)) return shifted_right(x, count, x.type());
    const Digits digits = digits_of(x);
    return shifted_right(upper_part(digits, x.type()), count - (2 * kDigitBits), x.type()) +
           shifted_right(lower_part(digits), count, x.type());
  }
  const ElementType type = bits < 64 ? ElementType::Int64 : x.type();
  const Range factors = Range::between(0, std::exp2(std::min(count.range().high, bits - 1)));
  const Value factor = map(
      count, type, [&](Expr n) { return choose(less(n, bits), scaled(n.pool().number(1), n), 0); }, factors);
  if (bits == 64) return x * held(factor, factors);
  const auto product = [](Expr a, Expr power) { return a * power; };
  return wrap_around(held(join(x, factor, type, product, product_range(x.range(), factors))), x.type());
}

int fraction_bits_of(ElementType type) {
  switch (type) {
    case ElementType::Double: return 52;
    case ElementType::Float: return 23;
    case ElementType::Float16: return 10;
    default: return 7;
  }
}

/// An IEEE format.
struct Layout {
  explicit Layout(ElementType type)
      : fraction_bits(fraction_bits_of(type)),
        sign(std::ldexp(1.0, width(type) - 1)),
        unit(std::ldexp(1.0, fraction_bits)),
        lowest_exponent(2 - (sign / unit / 2)),
        infinity(sign - unit) {}

  int fraction_bits;
  /// The weights of the sign bit and of the exponent's lowest bit.
  double sign;
  double unit;
  double lowest_exponent;
  /// Its bits.
  double infinity;
};

Value times_power_of_two(const Value& x, const Value& exponent) { return join(x, exponent, scaled); }

/// The bits as a signed integer.
Value float_bits(const Value& value) {
  const Layout layout(value.type());
  const bool is_narrow = byte_size(value.type()) == 2;
  const Value x =
      cast(is_narrow ? cast(retype(value, ElementType::Float), value.type()) : value, ElementType::Double);
  const Value size = abs(x);
  // A logarithm can be off by one at a power of two.
  const Value guess =
      clip(floor(log(size) / std::numbers::ln2), layout.lowest_exponent - 1, 2 - layout.lowest_exponent);
  const Value leading = times_power_of_two(size, -guess);
  const Value exponent = maximum(guess + (leading >= 2) - (leading < 1), layout.lowest_exponent);
  const Value finite = ((exponent - layout.lowest_exponent) * layout.unit) +
                       times_power_of_two(size, layout.fraction_bits - exponent);
  const Value bits = select(is_nan(x), layout.infinity + (layout.unit / 2),
                            select(equal(size, kInfinity), layout.infinity, finite));
  const Value is_negative = logical_or(x < 0, 1 / x < 0);
  return retype(select(is_negative, bits - layout.sign, bits).within(-layout.sign, layout.sign - 1),
                ElementType::Int64);
}

Value float_from_bits(const Value& integer, ElementType type) {
  if (type == ElementType::Double)
    unsupported("it needs all 64 bits of an integer, and Vespa's doubles hold 53. Feed the model doubles");
  const Layout layout(type);
  const Value bits = retype(mod(retype(integer, ElementType::Int64), 2 * layout.sign), ElementType::Double);
  const Value size = fmod(bits, layout.sign);
  const Value steps = maximum(floor(size / layout.unit) - 1, 0);
  const Value finite = times_power_of_two(size - (steps * layout.unit),
                                          steps + (layout.lowest_exponent - layout.fraction_bits));
  const Value magnitude =
      select(size < layout.infinity, finite, select(size > layout.infinity, kNan, kInfinity));
  return retype(select(bits < layout.sign, magnitude, -magnitude), type);
}

Value bit_cast(Context& op) {
  Value x = op.input(0);
  const ElementType type = load::element_type_numbered(op.integer("to"));
  check(byte_size(type) == byte_size(x.type()) && type != ElementType::String,
        "cannot read the bits of {} as {}", to_string(x.type()), to_string(type));
  if (type == x.type()) return x;
  const Value bits = is_floating(x.type()) ? float_bits(x) : x;
  return is_floating(type) ? float_from_bits(bits, type) : cast(bits, type);
}

}  // namespace

void register_bits(Registry& registry) {
  registry.add("BitwiseAnd", bitwise_and);
  registry.add("BitwiseOr", bitwise_or);
  registry.add("BitwiseXor", bitwise_xor);
  registry.add("BitwiseNot", bitwise_not);
  registry.add("BitShift", bit_shift,
               "A negative shift, or one by the type's width or more, shifts every bit out");
  registry.add("BitCast", bit_cast, "Not to double. A NaN loses its sign and payload");
}

}  // namespace onnx2expr::ops
