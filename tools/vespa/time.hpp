#pragma once

#include <string>
#include <vector>

namespace onnx2expr::in_vespa {

/// Parameters are written NAME=SPEC; see `parse_feature_spec`.
struct TimeOptions {
  std::vector<std::string> expressions;
  std::vector<std::string> document_parameters;
  std::vector<std::string> fixed_parameters;
  /// NAME=EXPRESSION
  std::vector<std::string> functions;
  bool fast_forest = false;
  int batches = 15;
};

/// Prints a line for each expression: nanoseconds for a document, the result's type, and Vespa's
/// instructions.
void time_expressions(const TimeOptions& options);

/// The instructions in order, with runs of the same one counted: "Peek x8, Concat".
std::string summarize(const std::vector<std::string>& instructions);

}  // namespace onnx2expr::in_vespa
