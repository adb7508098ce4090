#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// Why ONNX Runtime is no reference, if the first node that differs for this document is one where it is
/// known to depart from ONNX's specification, or where that leaves the result open.
std::optional<std::string> known_departure(const Subject& subject, const std::vector<Tensor>& document);

}  // namespace onnx2expr::verify
