#pragma once

#include <cstdint>
#include <string>

namespace onnx2expr {

enum class ConstantFormat : std::uint8_t { Json, JsonLz4, Tbf };

/// Where and how to write a model as files.
struct PackageOptions {
  /// The root of the application package.
  std::string directory;
  /// A schema of an existing application to add the model to. If empty, a whole application is written.
  std::string schema;
  ConstantFormat constants = ConstantFormat::Json;
};

}  // namespace onnx2expr
