#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "onnx/graph/lower.hpp"

namespace onnx2expr::verify {

/// Each node under the program's outputs.
std::vector<ir::Expr> output_nodes(const ir::Program& program);

bool has_trees(const load::Graph& graph);
/// Subgraphs included.
bool any_node(const load::Graph& graph, const std::function<bool(const load::Node&)>& test);

/// Adds the node's inputs, and the outer values that its subgraphs read.
void collect_reads(const load::Node& node, std::set<std::string>& names);

}  // namespace onnx2expr::verify
