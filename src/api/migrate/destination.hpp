#pragma once

#include <string>

#include "api/migrate/tree.hpp"

namespace onnx2expr::migration {

/// Throws if the application must not be written to this directory.
void check_destination(const std::string& application, const std::string& directory);

/// Writes all of the tree, or changes nothing. `original` is the application as it was read.
void write_tree(const Tree& tree, const Tree& original, const std::string& application,
                const std::string& directory);

}  // namespace onnx2expr::migration
