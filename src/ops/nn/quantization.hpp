#pragma once

#include "graph/value.hpp"

namespace onnx2expr::ops {

/// Integers that stand for `(cells - zero_point) * scale`. The zero point may be absent.
struct Quantized {
  graph::Value cells;
  graph::Value scale;
  graph::Value zero_point;
};

/// The Float matrix product, from the exact product of the integers. Vectors of scales and zero points belong
/// to the rows of `left` and the columns of `right`.
graph::Value dequantized_matmul(const Quantized& left, const Quantized& right);

}  // namespace onnx2expr::ops
