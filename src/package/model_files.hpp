#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/content.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

struct PackageFile {
  std::string path;
  io::Content content;
};

/// The constant, expression and ONNX files that the profile's text refers to. They refer to the profile.
std::vector<PackageFile> model_files(const RankProfile& profile);

/// The largest files that Vespa's configuration server takes.
struct FileLimits {
  /// It keeps each file under schemas/ in one node of ZooKeeper.
  std::int64_t schema_bytes = std::int64_t{100} << 20;
  /// It reads each constant's file into one Java array, whose size stays a little below 2 GiB.
  std::int64_t constant_bytes = (std::int64_t{2} << 30) - 9;
};

/// Throws if the profile's own file, or one that it refers to, would be larger.
void require_deployable_sizes(const RankProfile& profile, const FileLimits& limits = {});

}  // namespace onnx2expr::package
