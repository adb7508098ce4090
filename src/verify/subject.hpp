#pragma once

#include <map>
#include <string>
#include <vector>

#include "eval/evaluator.hpp"
#include "onnx/graph/lower.hpp"
#include "opt/optimize.hpp"

namespace onnx2expr::verify {

/// What is being verified.
struct Subject {
  const load::Model* model = nullptr;
  const graph::Lowered* lowered = nullptr;
  /// The program parsed back from the written text, and its evaluator.
  const ir::Program* shipped = nullptr;
  const eval::Evaluator* evaluator = nullptr;
  /// What it was optimized for; null at -O0.
  const opt::Target* target = nullptr;

  /// All the model's inputs, from one document's values for the program's. Throws if a length or a label
  /// does not suit the model.
  std::map<std::string, Tensor> model_inputs(const std::vector<Tensor>& document) const;
};

}  // namespace onnx2expr::verify
