#pragma once

#include <string_view>

#include "onnx2expr/profile.hpp"

namespace onnx2expr {

/// As `--constants` takes it.
std::string_view to_string(ConstantFormat format);

}  // namespace onnx2expr

namespace onnx2expr::package {

/// The inverse of `RankProfile::manifest`, less the constants' values, the sources and the notes.
RankProfile parse_manifest(std::string_view json);

/// Tells a manifest from other files by its first bytes.
bool starts_like_manifest(std::string_view start);

}  // namespace onnx2expr::package
