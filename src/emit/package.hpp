#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::emit {

/// The Vespa type of each feature that the user's application declares, such as "attribute(v)" in the
/// schema or "query(q)" in an inherited profile. A number or a string is "double". Empty for a new
/// application.
std::map<std::string, std::string> declared_types(const ProfileOptions& options,
                                                  const PackageOptions& package);

/// Writes all the files of a profile that was emitted with these options, or changes nothing.
/// The manifest also goes to `manifest_path`, if given. Returns notes for the user, beyond the profile's own.
std::vector<std::string> write_package(const RankProfile& profile, const PackageOptions& package,
                                       const std::string& manifest_path = "");

/// Replaces a file with all of `content`, or changes nothing.
void write_file(const std::string& path, const std::string& content);

}  // namespace onnx2expr::emit
