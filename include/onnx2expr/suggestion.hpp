#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx2expr {

/// The end of a message about a mistyped name, such as "; did you mean 'user'?". Empty if none is close.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& known);

}  // namespace onnx2expr
