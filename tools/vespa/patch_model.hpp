#pragma once

#include <string>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::in_vespa {

/// The bytes of the model, changed so that Vespa's `onnx()` can load it: bool inputs become float, a ZipMap
/// output stays a tensor, and the outputs' declared shapes, which may be wrong, give way to `output_shapes`.
std::string patch_for_vespa(const std::string& path, const std::vector<Shape>& output_shapes);

}  // namespace onnx2expr::in_vespa
