#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "ir/program.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

/// For each feature of the inputs that a fed document does not give as Vespa will have it: why not.
std::unordered_map<ir::Expr, std::string> obstacles_to_storing(std::span<const ir::Input> inputs,
                                                               const ProfileOptions& options,
                                                               const std::optional<PackageOptions>& package);

}  // namespace onnx2expr::package
