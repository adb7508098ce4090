#pragma once

#include "package/application.hpp"
#include "package/emit.hpp"

namespace onnx2expr::package {

/// Throws if deployment would put a constant or a function of the user's in place of a word in our text.
void require_no_hidden_name(const vespa::Emitted& emitted, const Application& application);

}  // namespace onnx2expr::package
