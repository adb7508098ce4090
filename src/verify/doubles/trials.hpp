#pragma once

#include <set>
#include <string>
#include <vector>

#include "load/model.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::verify {

/// The domain and type of each operator among these nodes that ONNX Runtime can run in doubles. It lists no
/// kernels, and refuses some only when they run. So one node of each kind is tried, on what it gets from
/// `operands`, which are inputs of the graph.
std::set<std::string> operators_with_doubles(const load::Graph& graph,
                                             const std::vector<const load::Node*>& nodes,
                                             NamedTensors operands);

}  // namespace onnx2expr::verify
