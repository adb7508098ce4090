#include "ir/rounding.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

/// Veltkamp's splitting: multiplying by this pushes the 29 bits that a float lacks off the end.
constexpr double kSplitter = 0x1p29 + 1;
constexpr double kSmallestNormal = 0x1p-126;
/// Doubles of this size are as far apart as subnormal floats.
constexpr double kSubnormalShifter = 0x1.8p-97;
constexpr double kFirstOverflow = 0x1p128 - 0x1p103;
constexpr double kToInfinity = 1e300;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

Expr rounding_of(Expr value) {
  const Expr magnitude = unary(UnaryOp::Fabs, value);
  const Expr in_range = binary(BinaryOp::Less, magnitude, kFirstOverflow);
  // Zero stays on the common path, so that sparse features cost no mispredicted branches.
  const Expr is_tiny = binary(BinaryOp::Less, magnitude, kSmallestNormal);
  const Expr is_subnormal = is_tiny * binary(BinaryOp::NotEqual, value, 0);
  const Expr subnormal = (value + kSubnormalShifter) - kSubnormalShifter;
  const Expr scaled = value * kSplitter;
  const Expr finite = if_else(is_subnormal, subnormal, scaled - (scaled - value));
  return if_else(in_range, finite, value * kToInfinity);
}

struct Values {
  bool are_floats = false;
  /// Finite if all are whole numbers of at most this size.
  double whole_bound = kUnbounded;
};

Values whole_numbers(double bound) {
  if (bound <= kLargestWholeFloat) return {.are_floats = true, .whole_bound = bound};
  return {};
}

Values either(Values first, Values second) {
  return {.are_floats = first.are_floats && second.are_floats,
          .whole_bound = std::max(first.whole_bound, second.whole_bound)};
}

bool depends_on_operands(Expr node) {
  const bool is_arithmetic = node.is(Kind::Unary) || node.is(Kind::Binary) || node.is(Kind::If);
  return is_arithmetic && !node.is_truth() && !unrounded(node);
}

Values values_of(Expr node, const std::unordered_map<Expr, Values>& known) {
  const auto operand = [&](std::size_t position) { return known.at(node[position]); };
  if (node.is_truth()) return whole_numbers(1);
  if (unrounded(node)) return {.are_floats = true};
  if (node.is(Kind::Peek)) return {.are_floats = node[0].type().cell() != CellType::Double};
  if (node.is(Kind::Reduce)) {
    const bool picks_a_cell =
        node[0].type().cell_count() == 1 || node.is(Aggregator::Max) || node.is(Aggregator::Min);
    return {.are_floats = picks_a_cell && node[0].type().cell() != CellType::Double};
  }
  if (node.is(Kind::Number)) {
    const double size = std::fabs(node.number());
    return {.are_floats = is_float(size), .whole_bound = size == std::floor(size) ? size : kUnbounded};
  }
  if (node.is(Kind::If)) return either(operand(1), operand(2));
  if (node.is(BinaryOp::Max) || node.is(BinaryOp::Min)) return either(operand(0), operand(1));
  if (node.is(UnaryOp::Neg) || node.is(UnaryOp::Fabs) || node.is(UnaryOp::Relu) || node.is(UnaryOp::Floor) ||
      node.is(UnaryOp::Ceil)) {
    return operand(0);
  }
  if (node.is(BinaryOp::Add) || node.is(BinaryOp::Sub)) {
    return whole_numbers(operand(0).whole_bound + operand(1).whole_bound);
  }
  if (node.is(BinaryOp::Mul) && node[1].is_number(1)) return operand(0);
  if (node.is(BinaryOp::Mul)) return whole_numbers(operand(0).whole_bound * operand(1).whole_bound);
  return {};
}

}  // namespace

double as_cell(double value, CellType cell) {
  if (cell == CellType::Double) return value;
  if (cell == CellType::Int8) {
    return std::fabs(value) < 0x1p31 ? static_cast<std::int8_t>(static_cast<std::int32_t>(value)) : 0;
  }
  const auto rounded = static_cast<float>(value);
  if (cell == CellType::Float) return rounded;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(rounded) & 0xffff0000U);
}

bool is_float(double value) { return std::isnan(value) || static_cast<float>(value) == value; }

double least_float_from(double value) {
  const auto nearest = static_cast<float>(value);
  return nearest < value ? std::nextafter(nearest, std::numeric_limits<float>::infinity()) : nearest;
}

double least_float_above(double value) { return least_float_from(std::nextafter(value, kUnbounded)); }

bool is_float_valued(Expr scalar) {
  std::unordered_map<Expr, Values> known;
  for (const Expr node : postorder({&scalar, 1}, depends_on_operands)) known[node] = values_of(node, known);
  return known.at(scalar).are_floats;
}

Expr round_to_float(Expr scalar) {
  if (scalar.is(Kind::Number)) return scalar.pool().number(static_cast<float>(scalar.number()));
  return is_float_valued(scalar) ? scalar : rounding_of(scalar);
}

Expr round_half_to_even(Expr scalar) {
  // From 2^52 on a double has no fraction, so the sum does the rounding.
  const Expr is_small = binary(BinaryOp::Less, unary(UnaryOp::Fabs, scalar), 0x1p52);
  const Expr is_negative = binary(BinaryOp::Less, scalar, 0);
  const Expr below = -((0x1p52 - scalar) - 0x1p52);
  return if_else(is_small, if_else(is_negative, below, (scalar + 0x1p52) - 0x1p52), scalar);
}

Expr unrounded(Expr node) {
  if (!node.is(Kind::If) || !node.is_scalar()) return {};
  const Expr overflowed = node[2];
  if (!overflowed.is(BinaryOp::Mul) || !overflowed[1].is_number(kToInfinity)) return {};
  return rounding_of(overflowed[0]) == node ? overflowed[0] : Expr();
}

}  // namespace onnx2expr::ir
