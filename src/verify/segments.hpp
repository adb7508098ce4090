#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/compare.hpp"
#include "verify/subject.hpp"
#include "verify/variants.hpp"

namespace onnx2expr::verify {

/// In a deep quantized model, a last bit moves one value by a step, which moves many in the next layer, and
/// so on. Here each quantizer is fed ONNX Runtime's own value, so that the parts between them are compared
/// alone.
class Segments {
 public:
  explicit Segments(const Subject& subject);

  /// Whether every part agrees with ONNX Runtime for this document.
  bool agree(const std::vector<Tensor>& document);

 private:
  expr::Program cut_program(const NamedTensors& expected) const;

  Subject subject_;
  Precision precision_;
  /// The program's outputs, and each value that a quantizer reads.
  std::vector<std::string> compared_;
  OnnxRuntime runtime_;
  std::optional<Variant> cut_;
};

}  // namespace onnx2expr::verify
