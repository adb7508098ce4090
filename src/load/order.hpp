#pragma once

#include <map>
#include <string>

#include "load/model.hpp"

namespace onnx2expr::load {

/// Each value that a graph takes from the graphs around it, with one of its readers, such as "node 'a'".
using Captures = std::map<std::string, std::string>;

/// Puts each node after those whose values it reads, and otherwise keeps their order. Throws on a cycle, or
/// on a value that is defined twice. `subgraphs` must have an entry for each graph-valued attribute.
Captures sort_nodes(Graph& graph, const std::map<const Graph*, Captures>& subgraphs);

}  // namespace onnx2expr::load
