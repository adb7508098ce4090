#pragma once

#include <string>
#include <vector>

#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

/// What a package's writer must know of the run that compiled the model.
struct Run {
  /// Empty for a model that was given as bytes.
  std::string model_file;
  /// The user chose the model's name, and so means to replace any model of that name.
  bool is_named = true;
  /// All that the run has read.
  std::vector<std::string> inputs;
  /// Where the manifest also goes, if anywhere.
  std::string manifest_copy;
};

/// Writes all the files of a profile that was emitted with these options, or changes nothing. Whenever the
/// process is killed, the package holds the old model or the new one. Returns notes for the user, beyond the
/// profile's own.
std::vector<std::string> write_package(const RankProfile& profile, const PackageOptions& package,
                                       const Run& run = {});

}  // namespace onnx2expr::package
