#pragma once

#include <optional>
#include <vector>

#include "onnx2expr/report.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// Finds where the program first departs from ONNX Runtime on this document, if one node can be singled out.
std::optional<NodeFault> diagnose(const Subject& subject, const std::vector<Tensor>& document,
                                  bool wants_reproducer);

}  // namespace onnx2expr::verify
