#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/documents.hpp"
#include "verify/onnx_runtime.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// For each output and then for the score, if there is one: the cells of each document in turn.
using Columns = std::vector<std::vector<double>>;

Columns columns_of(const expr::Program& program, const eval::Results& results);

struct Answers {
  Columns columns;
  /// For each document: why the reference rejects it, or "".
  std::vector<std::string> rejections;
  /// For each output: how its type or shape differs from the program's, or "".
  std::vector<std::string> conflicts;
};

/// ONNX Runtime, or the -O0 program for a model that ONNX Runtime cannot run.
class Reference {
 public:
  /// `longest_sum` is from `longest_float_sum`. Another thread may meanwhile add to the pool of expressions.
  Reference(const Subject& subject, std::int64_t longest_sum);

  /// Runs each document on its own, as Vespa does: in a batch, a model may let documents affect each other.
  Answers run(const Documents& documents) const;

  /// Turns to the -O0 program.
  void give_up(const std::string& reason);
  bool is_onnx_runtime() const { return runtime_.has_value(); }
  std::string name() const { return runtime_ ? OnnxRuntime::name() : "the -O0 program"; }
  const std::string& why_not_onnx_runtime() const { return reason_; }

 private:
  Subject subject_;
  std::optional<OnnxRuntime> runtime_;
  std::optional<eval::Evaluator> plain_;
  std::string reason_;
};

}  // namespace onnx2expr::verify
