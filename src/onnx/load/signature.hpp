#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "onnx/load/model.hpp"

namespace onnx2expr::load {

/// What an operator takes at one position.
struct Formal {
  std::vector<ElementType> types;
  /// Inputs that share a variable must have one type. Empty if the input stands alone.
  std::string_view variable;
};

struct Signature {
  std::vector<Formal> inputs;
  /// How many of the last inputs may come again and again.
  std::size_t repeated = 0;
};

/// ONNX reserves such attributes for tools' own notes.
inline bool is_annotation(std::string_view attribute) { return attribute.starts_with("__"); }

/// By ONNX's schema at the node's opset, if there is one.
std::optional<Signature> standard_signature(const Node& node);
/// For the operators that only ONNX Runtime defines. Throws if the node has an attribute that we do not know.
std::optional<Signature> runtime_signature(const Node& node);

}  // namespace onnx2expr::load
