#pragma once

#include <string>

#include "onnx2expr/profile.hpp"

/// Tells a retrained model from another one whose file gives the same name.
namespace onnx2expr::package {

/// One line that says where a model came from: the path from the package to its file, which another checkout
/// shares. A model with no file is known by the names of its inputs and outputs.
std::string origin_of(const RankProfile& profile, const std::string& model_file,
                      const std::string& directory);

/// Whether an origin that was recorded elsewhere, or through other links, still means this file.
bool leads_to(const std::string& origin, const std::string& model_file, const std::string& directory);

}  // namespace onnx2expr::package
