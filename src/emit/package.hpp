#pragma once

#include <string>
#include <vector>

#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::emit {

/// Writes all the files of a profile that was emitted with these options, or changes nothing.
/// The manifest also goes to `manifest_path`, if given. Returns notes for the user, beyond the profile's own.
std::vector<std::string> write_package(const RankProfile& profile, const PackageOptions& package,
                                       const std::string& manifest_path = "");

/// Replaces a file with all of `content`, or changes nothing.
void write_file(const std::string& path, const std::string& content);

}  // namespace onnx2expr::emit
