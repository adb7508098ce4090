#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2expr::app {

/// The identifiers of a text, outside its strings, comments and feature outputs. They point into it.
std::vector<std::string_view> identifiers_in(std::string_view text);

/// A model, as an expression names it.
struct ModelName {
  enum class Kind : std::uint8_t {
    Onnx,
    /// `onnx_vespa(..)`, which deployment turns into expressions of its own.
    Converted,
    Lightgbm,
    Xgboost,
  };

  Kind kind = Kind::Onnx;
  /// That of an `onnx-model` block, or else a path.
  std::string name;
  bool is_path = false;

  bool is_forest() const { return kind == Kind::Lightgbm || kind == Kind::Xgboost; }
  /// A call of the model, on one line.
  std::string text() const;
  auto operator<=>(const ModelName&) const = default;
};

struct ModelCall {
  ModelName model;
  /// Empty for the first.
  std::string output;
  /// All of it, in the text that was searched.
  std::string_view written;
};

/// Each `onnx(..)`, `onnxModel(..)`, `onnx_vespa(..)`, `lightgbm(..)` and `xgboost(..)` of an expression.
std::vector<ModelCall> model_calls_in(std::string_view expression);

}  // namespace onnx2expr::app
