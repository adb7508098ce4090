#pragma once

#include <unordered_map>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// The strictest need among the users of each expression under the roots.
std::unordered_map<Expr, Need> needs_of(const Dataflow& flow);

}  // namespace onnx2expr::opt
