#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ir/program.hpp"

namespace onnx2expr::eval {

/// The value of an expression that reads no feature, with its type's cells and shape. A mapped one has a
/// leading axis of labelled rows.
Tensor evaluate(ir::Expr constant_expression);

struct Results {
  /// With the element type and shape of each of the program's outputs; N documents multiply the leading axis.
  /// A mapped output is Ragged, with each document's labelled rows as floats or doubles.
  std::vector<Tensor> outputs;
  /// A double for each document; no cells if the program has no score.
  Tensor scores;
};

/// Runs one of a program's calls. Each argument and each result holds the cells of every document in turn.
using Callee = std::function<std::vector<Tensor>(std::span<const Tensor> arguments, std::int64_t documents)>;
using CallLoader = std::function<Callee(const ir::Call&)>;

/// A program planned once, to run many times. Several threads may share one.
class Evaluator {
 public:
  /// Adds the definitions of any composite nodes to the program's pool. A program with calls needs `loader`.
  explicit Evaluator(const ir::Program& program, const CallLoader& loader = {});

  /// One tensor for each of the program's inputs. An input whose leading axis is N where the program has 1
  /// holds N documents, and the other inputs are shared by all of them. 0 threads means one for each core.
  /// An input with a mapped feature is Ragged, with rows for each document or once for all. No two rows of a
  /// value may have the same labels.
  Results run(std::span<const Tensor> inputs, int threads = 0) const;

 private:
  struct Plans;
  std::shared_ptr<Plans> plans_;
};

}  // namespace onnx2expr::eval
