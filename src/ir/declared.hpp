#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace onnx2expr::ir {

/// What an application tells of a feature, or of an expression that is bound to an input.
struct Declared {
  /// As a schema writes it, but "double" for any scalar. Empty if the input may choose.
  std::string type;
  bool uses_document = true;
};

/// By the feature's text.
using Declarations = std::map<std::string, Declared>;

/// The words that a binding may put around an expression, or around the name of another input.
enum class Wrapper : std::uint8_t { None, Labels, Cells, Padded, Mask, Padding };

struct Unwrapped {
  Wrapper wrapper = Wrapper::None;
  std::string inner;
};
/// For example Labels and "attribute(bag)" for "labels(attribute(bag))".
Unwrapped unwrapped(std::string_view binding);

/// Whether a binding's type is that of an array or a weighted set.
bool is_collection(std::string_view type);

}  // namespace onnx2expr::ir
