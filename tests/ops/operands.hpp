#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {

using Catch::Matchers::ContainsSubstring;

/// Nodes in ONNX's text syntax, which give `outputs` from operands and from initializers declared in `fixed`.
struct Nodes {
  std::string nodes;
  std::string fixed;
  int opset = 23;
  std::string outputs = "y";

  std::string model(const Tensors& operands, const Tensors& initializers = {}) const {
    std::string inputs;
    for (const auto& [name, value] : operands)
      inputs += (inputs.empty() ? "" : ", ") + declaration(name, value);
    return model_from_text(
        text("g ({}) => ({}) {} {{ {} }}", inputs, outputs, fixed.empty() ? "" : "<" + fixed + ">", nodes),
        initializers, opset);
  }
};

/// With all operands given at run time, with all constant, and with each one constant in turn.
inline void check_values(const Nodes& nodes, const Tensors& operands, const std::vector<Tensor>& expected,
                         Closeness closeness = {}) {
  std::vector<Tensors> choices{{}, operands};
  for (const auto& operand : operands) {
    if (operands.size() > 1) choices.push_back({operand});
  }
  for (const Tensors& constants : choices) {
    INFO(nodes.nodes << " at opset " << nodes.opset << " with " << constants.size() << " constant operands");
    check_outputs(nodes.model(operands, constants), operands, expected, {}, closeness);
  }
}

inline void check_like_onnx_runtime(const Nodes& nodes, const Tensors& operands, Closeness closeness = {}) {
  INFO(nodes.nodes);
  check_values(nodes, operands, run_onnx_runtime(nodes.model(operands), operands), closeness);
}

inline Tensor typed(ElementType type, const std::vector<double>& cells) {
  return Tensor::from_doubles(type, {std::ssize(cells)}, cells);
}

/// 0, 1, 2...
inline Tensor counting(const Shape& shape) {
  std::vector<double> cells(cell_count(shape));
  for (std::size_t offset = 0; offset < cells.size(); ++offset) cells[offset] = static_cast<double>(offset);
  return floats(shape, cells);
}

}  // namespace onnx2expr::testing
