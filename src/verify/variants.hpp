#pragma once

#include <optional>
#include <string>
#include <vector>

#include "eval/evaluator.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/data.hpp"
#include "opt/optimize.hpp"
#include "verify/onnx_runtime.hpp"

/// Runs altered copies of a model, to look inside it.
namespace onnx2expr::verify {

load::ValueInfo declaration_of(const std::string& name, const Tensor& value);

/// A model that has no file.
load::Model model_of(load::Graph graph);

/// The inputs, and what ONNX Runtime computes from them for these values of the graph.
NamedTensors values_in(load::Graph graph, const std::vector<std::string>& names, NamedTensors inputs);

/// A program that went through the optimizer, the emitter and the parser, as the one that ships did.
class Variant {
 public:
  Variant(const ir::Program& plain, const opt::Target* target);

  /// `values` has at least the program's inputs.
  std::vector<Tensor> run(const NamedTensors& values) const;

 private:
  ir::Program program_;
  eval::Evaluator evaluator_;
};

}  // namespace onnx2expr::verify
