#pragma once

#include <functional>
#include <string>

#include "app/schema.hpp"
#include "ir/type.hpp"

namespace onnx2expr {

/// An app::OnnxOutputType that reads the model's file, and gives the type that a content node does.
ir::Type onnx_output_type(const std::string& path, const app::OnnxModel& model, const std::string& output,
                          const std::function<ir::Type(const std::string& input)>& input_type);

}  // namespace onnx2expr
