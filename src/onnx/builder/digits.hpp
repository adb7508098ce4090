#pragma once

#include <array>

#include "onnx/builder/value.hpp"

/// The 64 bits of an integer as three numbers, whose products a double holds with room to spare.
namespace onnx2expr::graph {

inline constexpr int kDigitBits = 22;
/// The lowest first: 22, 22 and 20 bits. Each is an Int64 value of the integer's shape.
using Digits = std::array<Value, 3>;

/// Of whole numbers that the expression holds exactly, however large.
Digits split_into_digits(const Value& x);
/// Of 64-bit cells.
Digits constant_digits(Builder& builder, const Tensor& cells);
/// The 64-bit cells of constant digits.
Tensor cells_of(const Digits& digits, ElementType type);
/// From columns of any sign within 2^53 - 2^32, modulo 2^64.
Digits carried(const Digits& columns);

/// The number that the two lower digits make.
Value lower_part(const Digits& digits);
/// The weight of the top digit.
inline constexpr double kUpperWeight = 0x1p44;
/// The top digit, with its sign in a signed type.
Value upper_part(const Digits& digits, ElementType type);
/// `upper * kUpperWeight + lower`, rounded once.
Value joined_parts(const Value& upper, const Value& lower, ElementType type, const Range& range);

/// The lowest `count` bits, up to 53, of whole numbers that the expression holds exactly.
Value low_bits(const Value& x, int count);
/// The same numbers without their lowest bits, rounded down.
Value high_bits(const Value& x, int dropped);
/// `left + right`, with no work for a zero. They have one shape.
Value plus(const Value& left, const Value& right);

}  // namespace onnx2expr::graph
