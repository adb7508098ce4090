#pragma once

#include <string>

#include "ir/program.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

/// The program that a profile's text and encoded constants hold, in a new pool. Program::functions has every
/// function under its own name, and Program::origins has its nodes. It may read stored fields beside its
/// inputs.
ir::Program read_back(const RankProfile& profile);

struct StoredModel {
  RankProfile profile;
  /// As from `read_back`.
  ir::Program program;
  /// All that was read.
  std::vector<std::string> files;
};

/// The manifests of the models that `name` fits, or of all.
std::vector<RankProfile> read_manifests(const std::string& directory, const std::string& name = "");
/// Each as "SCHEMA.NAME", or as "NAME" if it is stateless: the models that `name` fits, or all.
std::vector<std::string> model_names(const std::string& directory, const std::string& name = "");

/// Reads a model from a package's files. `name` picks one of several, as "NAME" or "SCHEMA.NAME".
StoredModel read_package(const std::string& directory, const std::string& name = "");

}  // namespace onnx2expr::package
