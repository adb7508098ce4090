// The variable-length models that `bench-variable` times, and what a user could write in their place.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "feature_spec.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr::in_vespa {

struct VariableInput {
  /// The name of the model's input, and of its field or query input.
  std::string name;
  bool is_query = false;
  FeatureSpec values;
  /// An array or a weighted set. Other fields have the type of `values`.
  std::string collection;

  bool holds_ids() const { return values.keys_below.has_value(); }
  std::string source() const { return (is_query ? "query(" : "attribute(") + name + ")"; }
  /// The rank feature that gives `values`.
  std::string feature() const;
};

struct Weights {
  Shape shape;
  FeatureSpec values;
};

struct VariableCase {
  std::string name;
  /// In ONNX's text syntax, with the output `y`.
  std::string graph;
  /// The further inputs of the graph, whose values are fixed.
  std::map<std::string, Weights> weights;
  std::vector<VariableInput> inputs;
  /// By a name for each way to write it: functions of the inputs and weights, among them `score`.
  std::map<std::string, std::map<std::string, std::string>> by_hand;
};

std::vector<VariableCase> variable_cases();

}  // namespace onnx2expr::in_vespa
