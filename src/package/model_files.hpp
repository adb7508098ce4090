#pragma once

#include <string>
#include <vector>

#include "io/content.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

struct PackageFile {
  std::string path;
  io::Content content;
};

/// The constant and expression files that the profile's text refers to. They refer to the profile.
std::vector<PackageFile> model_files(const RankProfile& profile);

}  // namespace onnx2expr::package
