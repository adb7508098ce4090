#pragma once

#include <map>
#include <string>

namespace onnx2expr::ir {

/// What an application tells of a feature, or of an expression that is bound to an input.
struct Declared {
  /// As a schema writes it, but "double" for any scalar. Empty if the input may choose.
  std::string type;
  bool uses_document = true;
};

/// By the feature's text.
using Declarations = std::map<std::string, Declared>;

}  // namespace onnx2expr::ir
