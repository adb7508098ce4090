#pragma once

#include <functional>

#include "onnx/partition/survey.hpp"

namespace onnx2expr::partition {

/// How one of Vespa's engines calls onnx().
struct Wrapper {
  /// The documents that share one run of the query's work.
  double hits = 1;
  /// It runs the whole model again for each output that is read.
  bool runs_for_each_output = false;
  /// It reads bfloat16 and int8 cells as floats, where the other would warn in its log.
  bool widens_cells = false;
  /// Nanoseconds for the last step of an expression.
  std::function<double(ir::Expr)> step_cost;
  /// Nanoseconds, without the model's nodes.
  std::function<double(int ports, double input_cells, double output_cells)> call_cost;
};

/// The plain program, with calls in place of the chosen nodes and the opaque ones. Nodes share a part where
/// no expression lies between them. Throws ErrorKind::Unsupported if onnx() cannot take them.
ir::Program cut(const Survey& survey, const NodeSet& chosen, const Wrapper& wrapper);

/// Nanoseconds for one document, if the whole model went through onnx() with only its ranked outputs.
double whole_cost(const Survey& survey, const Wrapper& wrapper);

}  // namespace onnx2expr::partition
