#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "eval/evaluator.hpp"
#include "support/reference.hpp"

namespace onnx2expr::testing {

/// A copy that ends where unreadable memory begins, so that a kernel which reads too far crashes the test.
Tensor fenced(const Tensor& tensor);

/// A program of one expression, with values for its inputs.
class Harness {
 public:
  explicit Harness(std::int64_t documents = 1) : documents_(documents) {}

  ir::Pool& pool() const { return *program_.pool; }
  /// The inputs so far, with the expression as the one output.
  ir::Program program_of(ir::Expr expression) const;
  std::int64_t documents() const { return documents_; }
  const std::vector<Tensor>& inputs() const { return inputs_; }

  /// The cells are those of one document, which all share, or of each document in turn.
  /// A name that starts with q is a query's input.
  ir::Expr add_input(const std::string& name, const ir::Type& type, const Cells& cells);
  void define(const std::string& name, ir::Expr value) { names_[name] = value; }
  /// Names stand for the inputs, and for what was defined.
  ir::Expr parse(std::string_view text) const;

  /// Each document's cells in turn.
  Cells run(ir::Expr expression, int threads = 1) const;
  Cells reference(ir::Expr expression) const;

 private:
  std::int64_t documents_;
  ir::Program program_;
  std::vector<Tensor> inputs_;
  std::map<std::string, ir::Expr> names_;
};

/// Calls the function once for each set of vector instructions that the kernels have and this processor runs.
void for_each_instruction_set(const std::function<void(const std::string& name)>& function);

}  // namespace onnx2expr::testing
