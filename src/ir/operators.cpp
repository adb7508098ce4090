#include "ir/operators.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

namespace onnx2expr::ir {
namespace {

using namespace std::string_view_literals;

// Each in the order of its enum.
constexpr std::array kUnary{"-"sv,     "!"sv,     "acos"sv, "asin"sv,  "atan"sv, "ceil"sv,
                            "cos"sv,   "cosh"sv,  "elu"sv,  "erf"sv,   "exp"sv,  "fabs"sv,
                            "floor"sv, "isNan"sv, "log"sv,  "log10"sv, "relu"sv, "sigmoid"sv,
                            "sin"sv,   "sinh"sv,  "sqrt"sv, "tan"sv,   "tanh"sv};
constexpr std::array kBinary{"+"sv,  "-"sv,     "*"sv,   "/"sv,       "%"sv,     "pow"sv, "=="sv,
                             "!="sv, "~="sv,    "<"sv,   "<="sv,      ">"sv,     ">="sv,  "&&"sv,
                             "||"sv, "atan2"sv, "bit"sv, "hamming"sv, "ldexp"sv, "max"sv, "min"sv};
constexpr std::array kAggregators{"avg"sv, "count"sv, "max"sv, "median"sv, "min"sv, "prod"sv, "sum"sv};

template <class Enum>
std::optional<Enum> find_spelling(const auto& spellings, std::string_view wanted) {
  const auto found = std::ranges::find(spellings, wanted);
  if (found == spellings.end()) return std::nullopt;
  return static_cast<Enum>(found - spellings.begin());
}

double truth(bool condition) { return condition ? 1 : 0; }

/// Vespa's conversion is undefined outside 32 bits; x86 gives the lowest integer, and so do we.
std::int32_t to_int32(double value) {
  return std::fabs(value) < 0x1p31 ? static_cast<std::int32_t>(value) : INT32_MIN;
}

std::uint8_t low_byte(double value) { return static_cast<std::uint8_t>(to_int32(value)); }

/// Within one float step of each other.
bool approximately_equal(double left, double right) {
  if (left == right) return true;
  if (std::fabs(left) > 1) return std::nextafter(static_cast<float>(right / left), 1.0F) == 1.0F;
  const auto target = static_cast<float>(left);
  return std::nextafter(static_cast<float>(right), target) == target;
}

double bit_of(double value, double position) {
  const std::int32_t bit = to_int32(position);
  return truth(bit >= 0 && bit < 8 && ((low_byte(value) >> bit) & 1) != 0);
}

}  // namespace

std::string_view spelling(UnaryOp op) { return kUnary[std::to_underlying(op)]; }
std::string_view spelling(BinaryOp op) { return kBinary[std::to_underlying(op)]; }
std::string_view spelling(Aggregator aggregator) { return kAggregators[std::to_underlying(aggregator)]; }

std::optional<UnaryOp> unary_op_spelled(std::string_view spelling) {
  return find_spelling<UnaryOp>(kUnary, spelling);
}

std::optional<BinaryOp> binary_op_spelled(std::string_view spelling) {
  if (spelling == "^") return BinaryOp::Pow;
  if (spelling == "fmod") return BinaryOp::Fmod;
  return find_spelling<BinaryOp>(kBinary, spelling);
}

std::optional<Aggregator> aggregator_spelled(std::string_view spelling) {
  return find_spelling<Aggregator>(kAggregators, spelling);
}

double apply(UnaryOp op, double value) {
  switch (op) {
    case UnaryOp::Neg: return -value;
    case UnaryOp::Not: return truth(value == 0);
    case UnaryOp::Acos: return std::acos(value);
    case UnaryOp::Asin: return std::asin(value);
    case UnaryOp::Atan: return std::atan(value);
    case UnaryOp::Ceil: return std::ceil(value);
    case UnaryOp::Cos: return std::cos(value);
    case UnaryOp::Cosh: return std::cosh(value);
    case UnaryOp::Elu: return value < 0 ? std::exp(value) - 1 : value;
    case UnaryOp::Erf: return std::erf(value);
    case UnaryOp::Exp: return std::exp(value);
    case UnaryOp::Fabs: return std::fabs(value);
    case UnaryOp::Floor: return std::floor(value);
    case UnaryOp::IsNan: return truth(std::isnan(value));
    case UnaryOp::Log: return std::log(value);
    case UnaryOp::Log10: return std::log10(value);
    case UnaryOp::Relu: return std::max(value, 0.0);
    case UnaryOp::Sigmoid: return 1 / (1 + std::exp(-value));
    case UnaryOp::Sin: return std::sin(value);
    case UnaryOp::Sinh: return std::sinh(value);
    case UnaryOp::Sqrt: return std::sqrt(value);
    case UnaryOp::Tan: return std::tan(value);
    case UnaryOp::Tanh: return std::tanh(value);
  }
  std::unreachable();
}

double apply(BinaryOp op, double left, double right) {
  switch (op) {
    case BinaryOp::Add: return left + right;
    case BinaryOp::Sub: return left - right;
    case BinaryOp::Mul: return left * right;
    case BinaryOp::Div: return left / right;
    case BinaryOp::Fmod: return std::fmod(left, right);
    case BinaryOp::Pow: return std::pow(left, right);
    case BinaryOp::Equal: return truth(left == right);
    case BinaryOp::NotEqual: return truth(left != right);
    case BinaryOp::Approx: return truth(approximately_equal(left, right));
    case BinaryOp::Less: return truth(left < right);
    case BinaryOp::LessEqual: return truth(left <= right);
    case BinaryOp::Greater: return truth(left > right);
    case BinaryOp::GreaterEqual: return truth(left >= right);
    case BinaryOp::And: return truth(left != 0 && right != 0);
    case BinaryOp::Or: return truth(left != 0 || right != 0);
    case BinaryOp::Atan2: return std::atan2(left, right);
    case BinaryOp::Bit: return bit_of(left, right);
    case BinaryOp::Hamming: return std::popcount(static_cast<std::uint8_t>(low_byte(left) ^ low_byte(right)));
    case BinaryOp::Ldexp: return std::ldexp(left, to_int32(right));
    case BinaryOp::Max: return std::max(left, right);
    case BinaryOp::Min: return std::min(left, right);
  }
  std::unreachable();
}

double string_value(std::string_view string) {
  const auto value = std::bit_cast<double>(XXH3_64bits(string.data(), string.size()));
  if (std::isfinite(value)) return value;
  // Clearing the lowest exponent bit makes it finite.
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & ~(std::uint64_t{1} << 52));
}

}  // namespace onnx2expr::ir
