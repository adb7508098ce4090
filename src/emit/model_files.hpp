#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnx2expr/profile.hpp"

namespace onnx2expr::emit {

struct PackageFile {
  std::string path;
  /// On request, so that only one large constant is in memory as text at a time.
  std::function<std::string()> content;
};

/// The constant and expression files that the profile's text refers to. They refer to the profile.
std::vector<PackageFile> model_files(const RankProfile& profile);

}  // namespace onnx2expr::emit
