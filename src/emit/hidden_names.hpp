#pragma once

#include "emit/application.hpp"
#include "emit/emit.hpp"

namespace onnx2expr::emit {

/// Throws if deployment would put a constant or a function of the user's in place of a word in our text.
void require_no_hidden_name(const Emitted& emitted, const Application& application);

}  // namespace onnx2expr::emit
