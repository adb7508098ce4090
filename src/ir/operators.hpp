#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onnx2expr::ir {

/// Only what both of Vespa's engines know: there is no abs, round, sign or square.
// clang-format off
enum class UnaryOp : std::uint8_t {
  Neg, Not, Acos, Asin, Atan, Ceil, Cos, Cosh, Elu, Erf, Exp, Fabs, Floor, IsNan, Log, Log10, Relu, Sigmoid,
  Sin, Sinh, Sqrt, Tan, Tanh,
};
/// `%` is Fmod and `^` is Pow. With a NaN, Max and Min give the first operand in C++, and NaN in Java.
enum class BinaryOp : std::uint8_t {
  Add, Sub, Mul, Div, Fmod, Pow, Equal, NotEqual, Approx, Less, LessEqual, Greater, GreaterEqual, And, Or,
  Atan2, Bit, Hamming, Ldexp, Max, Min,
};
// clang-format on
/// The activations and roundings that are a formula to Vespa.
enum class CompoundOp : std::uint8_t { Gelu, GeluByTanh, RoundToEven };
enum class Aggregator : std::uint8_t { Avg, Count, Max, Median, Min, Prod, Sum };

/// `<`, `<=`, `>` and `>=`.
inline bool is_ordering(BinaryOp op) { return op >= BinaryOp::Less && op <= BinaryOp::GreaterEqual; }
/// Those, `==`, `!=` and `~=`.
inline bool is_comparison(BinaryOp op) { return op >= BinaryOp::Equal && op <= BinaryOp::GreaterEqual; }
inline bool is_logical(BinaryOp op) { return op == BinaryOp::And || op == BinaryOp::Or; }
/// Whether the result is always 0 or 1.
inline bool gives_truth(BinaryOp op) { return is_comparison(op) || is_logical(op); }
inline bool gives_truth(UnaryOp op) { return op == UnaryOp::Not || op == UnaryOp::IsNan; }
/// Whether it is written as a symbol, and not as a call.
inline bool is_symbol(BinaryOp op) { return op != BinaryOp::Pow && op < BinaryOp::Atan2; }
inline bool is_symbol(UnaryOp op) { return op == UnaryOp::Neg || op == UnaryOp::Not; }

/// The symbol or the function name.
std::string_view spelling(UnaryOp op);
std::string_view spelling(BinaryOp op);
std::string_view spelling(Aggregator aggregator);

std::optional<UnaryOp> unary_op_spelled(std::string_view spelling);
std::optional<BinaryOp> binary_op_spelled(std::string_view spelling);
std::optional<Aggregator> aggregator_spelled(std::string_view spelling);

/// What Vespa's C++ engine computes for numbers.
double apply(UnaryOp op, double value);
double apply(BinaryOp op, double left, double right);

/// The number that Vespa's C++ engine uses for a string.
double string_value(std::string_view string);

}  // namespace onnx2expr::ir
