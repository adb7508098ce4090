#pragma once

#include <map>
#include <string>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::load {

/// Reads the cells that a tensor's `external_data` entries point to, from inside the model's folder only.
Tensor read_external_data(ElementType type, const Shape& shape,
                          const std::map<std::string, std::string>& entries, const std::string& model_path);

}  // namespace onnx2expr::load
