#pragma once

// What a file of operators includes.
#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/indexing.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/graph/context.hpp"
#include "onnx/graph/registry.hpp"

namespace onnx2expr::ops {

using namespace graph;  // NOLINT(google-build-using-namespace): operators are written in the builder's words.

}  // namespace onnx2expr::ops
