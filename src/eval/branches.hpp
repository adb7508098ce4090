#pragma once

#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"

namespace onnx2expr::eval {

/// A plan computes both sides of a conditional, which wastes much where each side is a whole model on another
/// number of rows. So those conditions run first, and each document goes to a program with only its own
/// sides.
class Branches {
 public:
  /// Empty if the program has no such conditionals, or too many.
  static std::optional<Branches> of(const ir::Program& program);

  Results run(std::span<const Tensor> inputs, int threads) const;

 private:
  Branches(const ir::Program& program, std::span<const ir::Expr> conditions);

  ir::Program program_;
  Evaluator conditions_;
  std::vector<Evaluator> variants_;
  /// The variant to run, by one bit for each condition.
  std::vector<std::size_t> choices_;
};

}  // namespace onnx2expr::eval
