#pragma once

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
  /// Only for ONNX Runtime's operators: those that the lowering follows, or that cannot change its result.
  std::vector<std::string_view> attributes;
  /// How many of the last inputs may come again and again.
  std::size_t repeated = 0;
};

/// For the operators that only ONNX Runtime defines; null for any other.
const Signature* runtime_signature(const Node& node);

}  // namespace onnx2expr::load
