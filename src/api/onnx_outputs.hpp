#pragma once

#include <functional>
#include <string>

#include "app/resolve.hpp"

namespace onnx2expr {

/// An app::FindOnnxOutput that reads the model's file, and gives the type that a content node does.
app::OnnxOutput find_onnx_output(const std::string& path, const app::OnnxModel& model,
                                 const std::string& output,
                                 const std::function<ir::Type(const std::string& input)>& input_type);

}  // namespace onnx2expr
