#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx2expr/options.hpp"

namespace onnx2expr::testing {

/// One of ONNX's node tests, lowered.
struct NodeCase {
  std::string model_path;
  /// With the pins that the compiler asked for.
  ModelOptions options;
  /// Not optimized. Empty if the model is refused, and `refusal` then says why.
  std::optional<ir::Program> program;
  std::string refusal;
  /// One for each of the program's inputs and outputs.
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
  /// A test may set its own. It is wider for 16-bit floats.
  double relative = 1e-3;
  double absolute = 1e-5;
};

std::string node_tests_folder();
/// Sorted, such as "test_abs". With the variable ONNX2EXPR_NODE_FILTER set, only those that contain its text.
/// ONNX's other suites of small models, such as "pytorch-converted", have names that start with their folder.
std::vector<std::string> node_test_names(const std::string& suite = "");
/// False if the model has something that no ranking expression can state; write_cases.py has the rule.
bool is_in_scope(const std::string& name);
NodeCase lower_node_test(const std::string& name);

}  // namespace onnx2expr::testing
