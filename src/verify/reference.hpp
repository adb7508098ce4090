#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnx2expr/data.hpp"
#include "verify/documents.hpp"
#include "verify/onnx_runtime.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// For each output and then for the score, if there is one: the cells of each document in turn.
using Columns = std::vector<std::vector<double>>;

Columns columns_of(const ir::Program& program, const eval::Results& results);

struct Answers {
  Columns columns;
  /// For each document: why the reference has no answer, or "".
  std::vector<std::string> rejections;
  /// For each output: how its type or shape differs from the program's, or "".
  std::vector<std::string> conflicts;
  /// ONNX Runtime crashed on every document, or ran out of time or memory.
  bool is_hopeless = false;

  bool rejects_all() const;
};

/// ONNX Runtime on this form of the subject's model, with the outputs that the program has.
OnnxRuntime runtime_for(const Subject& subject, const load::Model& model);
/// Runs each document on its own, as Vespa does: in a batch, a model may let documents affect each other.
Answers answers_of(const OnnxRuntime& runtime, const Subject& subject,
                   std::span<const NamedTensors> documents);

/// ONNX Runtime, or the -O0 program for a model that ONNX Runtime cannot run.
class Reference {
 public:
  /// Another thread may meanwhile add to the pool of expressions, so nothing is evaluated yet.
  explicit Reference(const Subject& subject);

  Answers run(const io::Documents& documents);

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
