#pragma once

#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {

/// The outputs of a Loop that only counts along an axis, and lists the positions at which a condition holds.
/// PyTorch writes an EmbeddingBag with a `padding_idx` so. All its turns become one step on a vector of
/// counters. Empty for any other Loop.
Values filtered_positions(const Context& op);

}  // namespace onnx2expr::ops
