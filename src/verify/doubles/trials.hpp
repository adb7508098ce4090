#pragma once

#include <set>
#include <string>
#include <vector>

#include "onnx/load/model.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::verify {

/// The operator, with the modes that may choose another kernel for it.
std::string kind_of(const load::Node& node);

/// The kinds of these nodes that ONNX Runtime can run in doubles. It lists no kernels, and refuses some only
/// when they run. So one node of each kind is tried. `operands` are inputs for the whole graph.
std::set<std::string> operators_with_doubles(const load::Graph& graph,
                                             const std::vector<const load::Node*>& nodes,
                                             NamedTensors operands);

}  // namespace onnx2expr::verify
