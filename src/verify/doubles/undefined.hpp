#pragma once

#include <string_view>

#include "verify/doubles/draft.hpp"

namespace onnx2expr::verify {

/// In the name of each node that `check_defined` adds to stop a run.
inline constexpr std::string_view kUndefined = "onnx2expr: undefined";

/// Makes a run fail if the node gets values for which ONNX defines no result, such as a cast or a total that
/// does not fit its integer type, or a NaN among cells of which the largest is picked.
void check_defined(const load::Node& node, Draft& draft);

}  // namespace onnx2expr::verify
