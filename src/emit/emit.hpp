#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "expr/program.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::emit {

/// By a node's name, what to call it in the profile: "layer/step", or a step alone. A node that is not here
/// goes by its name.
using NodeLabels = std::unordered_map<std::string, std::string>;

struct Emitted {
  RankProfile profile;
  /// The value of each of the profile's functions, in the program's pool.
  std::vector<expr::Expr> values;
};

/// A profile that holds its own constants and expressions. Adds nodes to the program's pool.
Emitted emit(const expr::Program& program, const ProfileOptions& options, const NodeLabels& labels = {});

/// A profile for `write_package`, which refers to files. Reads the application, and writes nothing.
Emitted emit(const expr::Program& program, const ProfileOptions& options, const PackageOptions& package,
             const NodeLabels& labels = {});

}  // namespace onnx2expr::emit
