#include "onnx/builder/digits.hpp"

#include <cmath>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/scalar.hpp"

namespace onnx2expr::graph {
namespace {

constexpr double kBase = 1 << kDigitBits;
constexpr int kTopBits = 64 - (2 * kDigitBits);

}  // namespace

Value high_bits(const Value& x, int dropped) {
  const double unit = std::ldexp(1.0, dropped);
  const Range range = Range::between(std::floor(x.range().low / unit), std::floor(x.range().high / unit));
  if (range.low == range.high) return x.builder().full(ElementType::Int64, x.shape(), range.low);
  return map(x, ElementType::Int64, [&](Expr a) { return floor(a / unit); }, range);
}

Value plus(const Value& left, const Value& right) {
  if (left.uniform() == 0.0) return right;
  return right.uniform() == 0.0 ? left : left + right;
}

Value low_bits(const Value& x, int count) {
  const double end = std::ldexp(1.0, count);
  const Range range = Range::between(0, end - 1);
  if (x.range().is_inside(range)) return retype(x, ElementType::Int64);
  return map(x, ElementType::Int64, [&](Expr a) { return a - (floor(a / end) * end); }, range);
}

Digits split_into_digits(const Value& x) {
  const Value zero = x.builder().full(ElementType::Int64, x.shape(), 0);
  return carried({x, zero, zero});
}

Digits carried(const Digits& columns) {
  const Value middle = plus(columns[1], high_bits(columns[0], kDigitBits));
  return {low_bits(columns[0], kDigitBits), low_bits(middle, kDigitBits),
          low_bits(plus(columns[2], high_bits(middle, kDigitBits)), kTopBits)};
}

Digits constant_digits(Builder& builder, const Tensor& cells) {
  Digits digits;
  int shift = 0;
  for (Value& digit : digits) {
    Tensor part(ElementType::Int64, cells.shape());
    std::uint64_t* target = part.mutable_cells<std::uint64_t>().data();
    for (const std::uint64_t bits : cells.cells<std::uint64_t>())
      *target++ = (bits >> shift) % (std::uint64_t{1} << kDigitBits);
    digit = builder.constant(part);
    shift += kDigitBits;
  }
  return digits;
}

Tensor cells_of(const Digits& digits, ElementType type) {
  const auto low = digits[0].constant().cells<std::uint64_t>();
  const auto middle = digits[1].constant().cells<std::uint64_t>();
  const auto top = digits[2].constant().cells<std::uint64_t>();
  Tensor cells(type, digits[0].shape());
  for (std::size_t offset = 0; offset < low.size(); ++offset) {
    cells.mutable_cells<std::uint64_t>()[offset] =
        low[offset] | (middle[offset] << kDigitBits) | (top[offset] << (2 * kDigitBits));
  }
  return cells;
}

Value lower_part(const Digits& digits) {
  if (digits[1].uniform() == 0.0) return digits[0];
  return join(
      digits[0], digits[1], ElementType::Int64, [](Expr low, Expr middle) { return low + (middle * kBase); },
      Range::between(0, kUpperWeight - 1));
}

Value upper_part(const Digits& digits, ElementType type) {
  constexpr double kSign = 1 << (kTopBits - 1);
  if (type == ElementType::UInt64 || digits[2].range().high < kSign) return digits[2];
  return map(
      digits[2], ElementType::Int64, [](Expr top) { return top - (greater_equal(top, kSign) * (2 * kSign)); },
      Range::between(-kSign, kSign - 1));
}

Value joined_parts(const Value& upper, const Value& lower, ElementType type, const Range& range) {
  // In one lambda, so that no scale is moved in between two terms that cancel.
  return join(upper, lower, type, [](Expr high, Expr low) { return (high * kUpperWeight) + low; }, range);
}

}  // namespace onnx2expr::graph
