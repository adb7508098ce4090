#pragma once

#include <cstdint>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr {

float from_float16(std::uint16_t bits);
float from_bfloat16(std::uint16_t bits);
/// Both round to the nearest, ties to even.
std::uint16_t to_float16(double value);
std::uint16_t to_bfloat16(double value);

/// Whether all cells have the same bits. The tensor is numeric, and has a cell.
bool is_uniform(const Tensor& tensor);

Shape without_ones(Shape shape);

/// Cells between neighbours along each axis, in row-major order.
std::vector<std::int64_t> strides_of(const Shape& shape);

}  // namespace onnx2expr
