#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "verify/reference.hpp"

namespace onnx2expr::verify {

/// What the reference says about its own accuracy on one document.
struct Uncertainty {
  /// Its values in doubles.
  Columns precise;
  /// For each cell: the farthest that rounding has been seen to move it from there.
  Columns reach;
  /// ONNX defines no result for what some node gets, so none is right or wrong.
  bool is_undefined = false;
};

/// Finds out whether the reference is itself imprecise or unstable on a document. All the evidence comes from
/// running the reference again, and none from the program that is being verified.
class SecondLook {
 public:
  SecondLook(const Subject& subject, Reference& reference) : subject_(subject), reference_(&reference) {}

  /// `answer` is the reference's first. Gathers evidence until `suffices` is content, or there is no more.
  Uncertainty at(const std::vector<Tensor>& document, const Columns& answer,
                 const std::function<bool(const Uncertainty&)>& suffices);

 private:
  /// Null if the reference has no run in doubles.
  const OnnxRuntime* doubles(const std::vector<Tensor>& document);
  /// Document `n` of the result has the rounding numbered `first + n * step`.
  Answers run_in_doubles(const io::Documents& documents, int first, int step) const;

  Subject subject_;
  Reference* reference_;
  bool has_tried_doubles_ = false;
  std::optional<OnnxRuntime> doubles_;
};

}  // namespace onnx2expr::verify
