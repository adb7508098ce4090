#pragma once

#include <span>
#include <vector>

#include "eval/evaluator.hpp"

namespace onnx2expr::eval {

/// Runs a program that calls cut-out models. The results of each call are further inputs for what follows it.
class Calls {
 public:
  Calls(const ir::Program& program, const CallLoader& loader);

  Results run(std::span<const Tensor> inputs, int threads) const;

 private:
  struct Step {
    /// The inputs that the arguments read. If all documents share those, the call runs once.
    std::vector<std::size_t> inputs;
    Evaluator arguments;
    Callee callee;
    std::vector<Shape> result_shapes;
  };

  std::vector<Step> steps_;
  std::optional<Evaluator> rest_;
};

}  // namespace onnx2expr::eval
