#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnx2expr {

enum class ConstantFormat : std::uint8_t { Json, JsonLz4, Tbf };

/// Where and how to write a model as files.
struct PackageOptions {
  /// The root of the application package.
  std::string directory;
  /// A schema of an existing application to add the model to. If empty, a whole application is written.
  std::string schema;
  ConstantFormat constants = ConstantFormat::Json;
  /// An option that is left at its default keeps the value that it had when the model was last written here.
  /// These do not. They are named as on the command line, such as "phase" or "match-feature"; or "all".
  std::vector<std::string> forget;

  bool operator==(const PackageOptions&) const = default;
};

/// A model that was compiled into a package.
struct RecordedModel {
  std::string name;
  /// Empty for a stateless model.
  std::string schema;
  /// The path of the file that it was compiled from; empty if that is not recorded.
  std::string file;
};

/// The package's models, by schema and name. `name` narrows them down, as "NAME" or "SCHEMA.NAME".
std::vector<RecordedModel> recorded_models(const std::string& directory, const std::string& name = "");

}  // namespace onnx2expr
