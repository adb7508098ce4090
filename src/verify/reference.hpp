#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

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

/// What the reference says about its own accuracy on one document.
struct Uncertainty {
  /// Its values in doubles.
  Columns precise;
  /// For each cell: the farthest that rounding has been seen to move it from there.
  Columns reach;
  /// ONNX defines no result for what some node gets, so none is right or wrong.
  bool is_undefined = false;
};

/// ONNX Runtime, or the -O0 program for a model that ONNX Runtime cannot run.
class Reference {
 public:
  /// Another thread may meanwhile add to the pool of expressions, so nothing is evaluated yet.
  explicit Reference(const Subject& subject);

  /// Runs each document on its own, as Vespa does: in a batch, a model may let documents affect each other.
  Answers run(const io::Documents& documents);
  /// Finds out whether the reference is itself imprecise or unstable on a document, where `answer` was its
  /// first. All the evidence comes from running the reference again, and none from the program that is being
  /// verified. It is gathered until `suffices` is content, or there is no more.
  Uncertainty second_look(const std::vector<Tensor>& document, const Columns& answer,
                          const std::function<bool(const Uncertainty&)>& suffices);

  /// Turns to the -O0 program.
  void give_up(const std::string& reason);
  bool is_onnx_runtime() const { return runtime_.has_value(); }
  std::string name() const { return runtime_ ? OnnxRuntime::name() : "the -O0 program"; }
  const std::string& why_not_onnx_runtime() const { return reason_; }

 private:
  /// ONNX Runtime on this form of the subject's model, with the outputs that the program has.
  OnnxRuntime runtime_for(const load::Model& model) const;
  /// `complete` may add to the inputs of each document.
  Answers answers_of(
      const OnnxRuntime& runtime, const io::Documents& documents,
      const std::function<void(std::int64_t document, NamedTensors& inputs)>& complete = {}) const;
  /// Document `n` of the result has the rounding numbered `first + n * step`.
  Answers run_in_doubles(const io::Documents& documents, int first, int step) const;

  Subject subject_;
  std::optional<OnnxRuntime> runtime_;
  std::optional<eval::Evaluator> plain_;
  std::string reason_;
  bool has_tried_doubles_ = false;
  std::optional<OnnxRuntime> doubles_;
};

}  // namespace onnx2expr::verify
