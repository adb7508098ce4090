#pragma once

#include <optional>
#include <span>
#include <string>

#include "api/migrate/uses.hpp"

/// FastForest holds for a whole profile and its heirs, and rounds every forest in them to float.
namespace onnx2expr::migration {

/// Empty if the profile neither sets nor inherits the rank property.
std::optional<bool> chosen_fast_forest(const Member& member);

/// Whether the use is compiled to run with FastForest.
bool wants_fast_forest(const Use& use);

/// Why the use's host must not get the property; empty if it may.
std::string fast_forest_obstacle(const Use& use, std::span<const Use> all);

}  // namespace onnx2expr::migration
