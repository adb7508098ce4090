#pragma once

#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "io/data/documents.hpp"
#include "io/data/signature.hpp"
#include "package/read_back.hpp"

namespace onnx2expr {

/// Some values of a package's model, as a program that has only the inputs which they read.
class Excerpt {
 public:
  /// The values are in the pool of the model's program.
  Excerpt(const app::Application& application, const package::StoredModel& model,
          std::span<const ir::Expr> values);

  const io::Signature& signature() const { return signature_; }
  /// On the caller's thread. For each value, the cells of each document in turn; a mapped one is Ragged.
  std::vector<Tensor> evaluate(const io::Documents& documents) const;

 private:
  ir::Program program_;
  eval::Evaluator evaluator_;
  io::Signature signature_;
};

}  // namespace onnx2expr
