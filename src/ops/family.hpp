#pragma once

// What a file of operators includes.
#include "graph/builder.hpp"
#include "graph/cellwise.hpp"
#include "graph/context.hpp"
#include "graph/indexing.hpp"
#include "graph/movement.hpp"
#include "graph/reduction.hpp"
#include "graph/registry.hpp"
#include "graph/scalar.hpp"

namespace onnx2expr::ops {

using namespace graph;  // NOLINT(google-build-using-namespace): operators are written in the builder's words.

}  // namespace onnx2expr::ops
