#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "verify/documents.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// ONNX Runtime divides integers unchecked, so a zero divisor ends the process. This finds such documents
/// beforehand.
class DivisionGuard {
 public:
  /// Throws Error for a model with a division that may be of integers, and whose operands we cannot compute.
  explicit DivisionGuard(const Subject& subject);

  /// Sets the reason for each document that must not be run.
  void reject_unsafe(const Documents& documents, std::vector<std::string>& rejections) const;

 private:
  /// A fixed value, or a position among the program's inputs followed by the outputs of `operands_`.
  using Operand = std::variant<Tensor, std::size_t>;
  struct Division {
    std::string node;
    Operand dividend;
    Operand divisor;
  };

  expr::Program operands_;
  std::optional<eval::Evaluator> evaluator_;
  std::vector<Division> divisions_;
};

}  // namespace onnx2expr::verify
