#pragma once

#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {

/// The outputs of a Loop that walks along a variable axis, and lists the positions at which a condition
/// holds. PyTorch writes an EmbeddingBag with a `padding_idx` so. Empty for any other Loop.
Values filtered_positions(const Context& op);

}  // namespace onnx2expr::ops
