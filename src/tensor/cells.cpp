#include "tensor/cells.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace onnx2expr {
namespace {

/// The nearest number with this many significand bits and no exponent below `lowest_exponent`.
double round_to_precision(double value, int bits, int lowest_exponent) {
  if (value == 0 || !std::isfinite(value)) return value;
  const int unit = std::max(std::ilogb(value), lowest_exponent) - (bits - 1);
  return std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
}

}  // namespace

float from_float16(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1f;
  const int fraction = bits & 0x3ff;
  float magnitude = 0;
  if (exponent == 0x1f) {
    magnitude =
        fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  } else {
    // The same fields in a float's layout are too small by the difference of the two exponent biases.
    magnitude = std::bit_cast<float>(static_cast<std::uint32_t>(bits & 0x7fff) << 13) * 0x1p112F;
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float from_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
}

std::uint16_t to_float16(double value) {
  const std::uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | 0x7e00;
  const double magnitude = round_to_precision(std::fabs(value), 11, -14);
  if (magnitude > 65504) return sign | 0x7c00;
  return sign | (std::bit_cast<std::uint32_t>(static_cast<float>(magnitude * 0x1p-112)) >> 13);
}

std::uint16_t to_bfloat16(double value) {
  if (std::isnan(value)) return 0x7fc0;
  return std::bit_cast<std::uint32_t>(static_cast<float>(round_to_precision(value, 8, -126))) >> 16;
}

bool is_uniform(const Tensor& tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  const std::size_t cell = byte_size(tensor.element_type());
  return std::memcmp(bytes.data(), bytes.data() + cell, bytes.size() - cell) == 0;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

std::vector<std::int64_t> strides_of(const Shape& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace onnx2expr
