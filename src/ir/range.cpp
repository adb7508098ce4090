#include "ir/range.hpp"

#include <algorithm>
#include <cmath>

namespace onnx2expr::ir {
namespace {

/// Holds `rounded + error`.
Range around(double rounded, double error) {
  if (std::isnan(rounded)) return Range::between(-kInfinity, kInfinity);
  return Range::between(error < 0 ? std::nextafter(rounded, -kInfinity) : rounded,
                        error > 0 ? std::nextafter(rounded, kInfinity) : rounded);
}

}  // namespace

Range Range::exactly(double number) { return std::isnan(number) ? Range{} : between(number, number); }

Range Range::of(ElementType type) {
  switch (type) {
    case ElementType::Bool: return between(0, 1);
    case ElementType::Int8: return between(-0x1p7, 0x1p7 - 1);
    case ElementType::Int16: return between(-0x1p15, 0x1p15 - 1);
    case ElementType::Int32: return between(-0x1p31, 0x1p31 - 1);
    case ElementType::Int64: return between(-0x1p63, 0x1p63);
    case ElementType::UInt8: return between(0, 0x1p8 - 1);
    case ElementType::UInt16: return between(0, 0x1p16 - 1);
    case ElementType::UInt32: return between(0, 0x1p32 - 1);
    case ElementType::UInt64: return between(0, 0x1p64);
    default: return {};
  }
}

Range Range::of_cells(const Tensor& tensor) {
  Range range = exactly(tensor.at(0));
  for (std::int64_t offset = 1; offset < tensor.size(); ++offset)
    range = range.hull(exactly(tensor.at(offset)));
  return range;
}

double Range::magnitude() const { return std::max(std::fabs(low), std::fabs(high)); }

bool Range::is_inside(const Range& other) const {
  return low >= other.low && high <= other.high && (other.maybe_nan || !maybe_nan);
}

Range Range::hull(const Range& other) const {
  return {std::min(low, other.low), std::max(high, other.high), maybe_nan || other.maybe_nan};
}

Range sum_range(const Range& left, const Range& right) {
  const auto of = [](double a, double b) {
    const double sum = a + b;
    return around(sum, std::fabs(a) > std::fabs(b) ? b - (sum - a) : a - (sum - b));
  };
  return of(left.low, right.low).hull(of(left.high, right.high));
}

Range product_range(const Range& left, const Range& right) {
  const auto of = [](double a, double b) {
    return a == 0 || b == 0 ? Range::exactly(0) : around(a * b, std::fma(a, b, -(a * b)));
  };
  return of(left.low, right.low)
      .hull(of(left.low, right.high))
      .hull(of(left.high, right.low))
      .hull(of(left.high, right.high));
}

Range range_after(UnaryOp op, const Range& operand) {
  switch (op) {
    case UnaryOp::Not:
    case UnaryOp::IsNan: return Range::between(0, 1);
    case UnaryOp::Neg: return {-operand.high, -operand.low, operand.maybe_nan};
    case UnaryOp::Fabs: return {0, operand.magnitude(), operand.maybe_nan};
    case UnaryOp::Exp: return {0, kInfinity, operand.maybe_nan};
    case UnaryOp::Sigmoid: return {0, 1, operand.maybe_nan};
    case UnaryOp::Erf:
    case UnaryOp::Tanh: return {-1, 1, operand.maybe_nan};
    case UnaryOp::Ceil:
    case UnaryOp::Floor:
    case UnaryOp::Relu: return {apply(op, operand.low), apply(op, operand.high), operand.maybe_nan};
    default: return {};
  }
}

Range range_after(BinaryOp op, const Range& left, const Range& right) {
  if (gives_truth(op)) return Range::between(0, 1);
  if (op == BinaryOp::Sub) return range_after(BinaryOp::Add, left, range_after(UnaryOp::Neg, right));
  if (op == BinaryOp::Add || op == BinaryOp::Mul) {
    Range result = op == BinaryOp::Add ? sum_range(left, right) : product_range(left, right);
    result.maybe_nan = !left.is_finite() || !right.is_finite();
    return result;
  }
  if (op == BinaryOp::Max || op == BinaryOp::Min) {
    const Range result{apply(op, left.low, right.low), apply(op, left.high, right.high),
                       left.maybe_nan || right.maybe_nan};
    return right.maybe_nan ? result.hull(left) : result;
  }
  const bool is_square = op == BinaryOp::Pow && right.is_inside(Range::exactly(2));
  return is_square ? Range{0, kInfinity, left.maybe_nan} : Range{};
}

}  // namespace onnx2expr::ir
