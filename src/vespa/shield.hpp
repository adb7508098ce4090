#pragma once

#include <string>
#include <string_view>

#include "tensor/fail.hpp"

namespace onnx2expr::vespa {

/// The body of the function that computes a user's scalar expression. Vespa's Java evaluator would run an
/// `if` that is outside all parentheses on the variables of the function's caller.
inline std::string shield_binding(std::string_view expression) {
  const bool has_condition =
      expression.contains("if(") || expression.contains("if (") || expression.contains("switch");
  return has_condition ? text("(({}) * 1)", expression) : std::string(expression);
}

}  // namespace onnx2expr::vespa
