#pragma once

#include <cstdint>
#include <string>

#include "onnx2expr/options.hpp"

namespace onnx2expr::testing {

/// A random ranker whose inputs have symbolic lengths.
struct VariableGraph {
  /// In ONNX's text syntax, without the weights.
  std::string description;
  std::string model;
  /// Each input is bound with a type, to a field or a query input of its own name.
  ModelOptions options;
};

VariableGraph variable_graph(std::uint64_t seed);

}  // namespace onnx2expr::testing
