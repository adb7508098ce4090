#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "eval/evaluator.hpp"
#include "row_reference.hpp"

namespace onnx2expr::testing {

/// Expressions over inputs of any type, dense or mapped.
class RowHarness {
 public:
  /// One value that all documents share, or one for each.
  void add_input(const std::string& name, const ir::Type& type, const std::vector<Tensor>& values);
  const std::vector<Tensor>& inputs() const { return inputs_; }

  ir::Expr parse(std::string_view text) const;
  /// With one document's values in place of the inputs.
  ir::Expr parse_for(std::string_view text, std::size_t document) const;
  /// The inputs, with the expression as the one output.
  ir::Program program_of(ir::Expr expression) const;
  /// The result for each document.
  std::vector<RowCells> run(std::string_view text, int threads = 1) const;

 private:
  ir::Program program_;
  std::vector<std::vector<Tensor>> values_;
  std::vector<Tensor> inputs_;
};

}  // namespace onnx2expr::testing
