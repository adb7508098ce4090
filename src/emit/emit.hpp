#pragma once

#include <vector>

#include "expr/program.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::emit {

struct Emitted {
  RankProfile profile;
  /// The value of each of the profile's functions, in the program's pool.
  std::vector<expr::Expr> values;
};

/// A profile that holds its own constants and expressions. Adds nodes to the program's pool.
Emitted emit(const expr::Program& program, const ProfileOptions& options);

/// A profile for `write_package`, which refers to files. Reads the application, and writes nothing.
Emitted emit(const expr::Program& program, const ProfileOptions& options, const PackageOptions& package);

}  // namespace onnx2expr::emit
