#pragma once

#include "onnx/graph/input_shapes.hpp"
#include "onnx/graph/lazy_graph.hpp"
#include "onnx/graph/lower.hpp"

namespace onnx2expr::graph {

/// Lowers each node that the outputs need. Where one fails, features stand in for its outputs, so that the
/// nodes after it can go on. Fills in the opaque nodes and the descriptions, and returns what those nodes
/// read.
std::vector<Expr> lower_past_obstacles(const load::Graph& graph, const InputShapes& shapes,
                                       const Describe& describe, LazyGraph& operations, Lowered& lowered);

}  // namespace onnx2expr::graph
