#pragma once

#include <string>
#include <vector>

#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

/// Looks for what users have added to an application since this model was written into it, and a new compile
/// would have refused or worked around. Throws on a name that changes the model's scores, and returns notes
/// on the rest.
std::vector<std::string> check_later_changes(const RankProfile& manifest, const std::string& directory);

}  // namespace onnx2expr::package
