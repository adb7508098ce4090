#include <cmath>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

/// A remainder within this, times the base of the digits, is exact.
constexpr double kLargestShortModulus = 0x1p31;

/// The exponent, if the modulus is one power of two that a double's bits reach.
std::optional<int> bits_of_modulus(const Value& modulus) {
  const double number = modulus.uniform().value_or(0);
  if (number < 1 || number > kExactInDouble || !is_held(modulus)) return std::nullopt;
  const int bits = std::ilogb(number);
  return number == std::ldexp(1.0, bits) ? std::optional(bits) : std::nullopt;
}

Value reduced(const Value& x, const Value& modulus) {
  if (x.range().magnitude() < modulus.range().low) return retype(x, ElementType::Int64);
  const double largest = std::max(modulus.range().high - 1, 0.0);
  return join(
      x, modulus, ElementType::Int64, [](Expr a, Expr n) { return a % n; },
      Range::between(x.range().low < 0 ? -largest : 0, largest));
}

/// The last step again, on the remainders of its operands.
Value from_reduced_operands(const Wide& wide, const Value& modulus) {
  Values remainders;
  for (const Value& operand : wide.operands) {
    const Value small = congruent(operand, modulus);
    remainders.push_back(reduced(small, modulus));
  }
  if (wide.step == Step::Multiply) return remainders[0] * remainders[1];
  return wide.step == Step::Add ? remainders[0] + remainders[1] : remainders[0] - remainders[1];
}

Value from_low_digits(const Digits& digits, int bits) {
  if (bits <= kDigitBits) return digits[0];
  if (bits <= 2 * kDigitBits) return lower_part(digits);
  return joined_parts(low_bits(digits[2], bits - (2 * kDigitBits)), lower_part(digits), ElementType::Int64,
                      Range::between(0, std::ldexp(1.0, bits) - 1));
}

/// As in long division, from the top digit down.
Value from_all_digits(const Digits& digits, ElementType type, const Value& modulus) {
  const auto append = [](Expr high, Expr digit) { return (high * (1 << kDigitBits)) + digit; };
  const Range range = Range::between(-kExactInDouble, kExactInDouble);
  const Value two = join(upper_part(digits, type), digits[1], ElementType::Int64, append, range);
  return join(reduced(two, modulus), digits[0], ElementType::Int64, append, range);
}

Value magnitude_of(const Value& x) { return cast(abs(x), ElementType::UInt64); }

Value with_sign(const Value& magnitude, const Value& is_negative, ElementType type) {
  const Value positive = cast(magnitude, type);
  return is_negative.uniform() == 0.0 ? positive : select(is_negative, -positive, positive);
}

}  // namespace

Value congruent(const Value& x, const Value& modulus) {
  if (is_held(x)) return held(retype(x, ElementType::Int64));
  const std::optional<int> bits = bits_of_modulus(modulus);
  if (!bits && modulus.range().high > kLargestShortModulus) return {};
  const Wide* wide = x.wide();
  if (wide != nullptr && !wide->operands.empty() && (bits || !wide->wraps)) {
    Value small = from_reduced_operands(*wide, modulus);
    if (is_held(small)) return small;
  }
  return bits ? from_low_digits(digits_of(x), *bits) : from_all_digits(digits_of(x), x.type(), modulus);
}

Division divide_wide(const Value& dividend, const Value& divisor) {
  const Value is_zero = equal(divisor, 0);
  const Value unit = magnitude_of(select(is_zero, 1, divisor));
  Value rest = magnitude_of(select(is_zero, 0, dividend));
  Value count = rest.builder().scalar(ElementType::UInt64, 0);
  // Doubles give a quotient a little too small. After two, the rest is less than twice the divisor.
  for (const double most : {std::min(rest.range().high, 0x1p64 - 0x1p11), 0x1p16}) {
    const Value part = held(join(
        rest, unit, ElementType::UInt64, [](Expr a, Expr b) { return floor(a / b * (1 - 0x1p-50)); },
        Range::between(0, most)));
    rest = rest - (part * unit);
    count = count + part;
  }
  const Value fits_again = rest >= unit;
  const Value is_negative = dividend < 0;
  return {with_sign(count + fits_again, not_equal(is_negative, divisor < 0), dividend.type()),
          with_sign(rest - (fits_again * unit), is_negative, dividend.type())};
}

}  // namespace onnx2expr::graph
