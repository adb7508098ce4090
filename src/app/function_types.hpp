#pragma once

#include <map>
#include <string>

namespace onnx2expr::app {

/// The type of each of a user's functions that we can tell: one with a short expression in Vespa's
/// primitives, over dense features of known types. `expressions` is by function, and `feature_types` by
/// feature.
std::map<std::string, std::string> infer_function_types(std::map<std::string, std::string> expressions,
                                                        std::map<std::string, std::string> feature_types);

}  // namespace onnx2expr::app
