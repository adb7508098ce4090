#pragma once

#include <string>

#include "expr/program.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::emit {

/// The program that a profile's text and encoded constants hold, in a new pool. Program::functions has every
/// function under its own name, and Program::origins has its nodes.
expr::Program read_back(const RankProfile& profile);

struct StoredModel {
  RankProfile profile;
  /// As from `read_back`.
  expr::Program program;
  /// All that was read.
  std::vector<std::string> files;
};

/// Reads a model from a package's files. `name` picks one of several, as "NAME" or "SCHEMA.NAME".
StoredModel read_package(const std::string& directory, const std::string& name = "");

}  // namespace onnx2expr::emit
