#pragma once

#include <string_view>

#include "onnx2expr/profile.hpp"

namespace onnx2expr::emit {

/// The inverse of `RankProfile::manifest`, less the constants' values, the sources and the notes.
RankProfile parse_manifest(std::string_view json);

}  // namespace onnx2expr::emit
