#pragma once

#include <vector>

namespace onnx {
class OpSchema;
}  // namespace onnx

namespace onnx2expr::load {

/// The operators and revisions that ONNX 1.24 has and libonnx 1.22 lacks. They have no function
/// bodies. A revision is left out if only the lowering tells it from the one before.
const std::vector<onnx::OpSchema>& newer_schemas();

}  // namespace onnx2expr::load
