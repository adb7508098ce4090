#pragma once

#include <set>
#include <string>

#include "onnx2expr/profile.hpp"

/// The files that make a profile a whole application.
namespace onnx2expr::package {

/// One node, with a content cluster if there are schemas.
std::string services_text(const std::set<std::string>& schemas, bool evaluates_models);
std::string schema_text(const RankProfile& profile);

}  // namespace onnx2expr::package
