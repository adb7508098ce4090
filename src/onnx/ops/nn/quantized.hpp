#pragma once

#include "onnx/graph/context.hpp"

/// Arithmetic on quantized integers. A scale that is off by one bit moves cells to the next integer, and
/// Vespa computes scalars as doubles, so each step toward a scale is `settled`: rounded as a float would be.
namespace onnx2expr::ops {

using graph::Context;
using graph::Value;

/// Integers that stand for `(cells - zero_point) * scale`. The zero point may be absent.
struct Quantized {
  Value cells;
  Value scale;
  Value zero_point;
};

/// For both, a vector of one cell becomes a scalar. A scale is a Float.
Value scale_input(const Context& op, int position);
Value zero_point_input(const Context& op, int position);
/// Three inputs in a row.
Quantized quantized_input(const Context& op, int first);

/// An Int32, which the difference of two 8- or 16-bit integers cannot overflow.
Value centered(const Value& cells, const Value& zero_point);
Value dequantize(const Quantized& x);
/// Rounds, shifts and saturates. NaN becomes the lowest integer, as in ONNX Runtime.
Value to_integers(const Value& steps, const Value& zero_point, ElementType type);
Quantized quantize_dynamically(const Value& x);
/// An integer product in units of `scale`, to the scale at `position` and the zero point after it.
Value requantize(const Context& op, int position, const Value& product, const Value& scale);

/// The exact Int32 product. Vectors of scales and zero points belong to the rows of `left` and the columns of
/// `right`.
Value integer_matmul(const Quantized& left, const Quantized& right);
/// What one unit of that product stands for.
Value product_scale(const Quantized& left, const Quantized& right);
Value dequantized_matmul(const Quantized& left, const Quantized& right);
/// By the node's attributes.
Value integer_conv(const Context& op, const Quantized& x, const Quantized& filters);

}  // namespace onnx2expr::ops
