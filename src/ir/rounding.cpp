#include "ir/rounding.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "ir/facts.hpp"

namespace onnx2expr::ir {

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

double least_float_above(double value) { return least_float_from(std::nextafter(value, kInfinity)); }

Expr round_to_float(Expr scalar) {
  if (scalar.is(Kind::Number)) return scalar.pool().number(static_cast<float>(scalar.number()));
  return is_float_valued(scalar) ? scalar : scalar.pool().make(Kind::Rounding, 0, {}, {&scalar, 1});
}

}  // namespace onnx2expr::ir
