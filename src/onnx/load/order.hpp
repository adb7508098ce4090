#pragma once

#include "onnx/load/model.hpp"

namespace onnx2expr::load {

/// Puts each node after those whose values it reads, and otherwise keeps their order, and lists the graph's
/// captures. Throws on a cycle, or on a value that is defined twice. Subgraphs must be sorted already.
void sort_nodes(Graph& graph);

}  // namespace onnx2expr::load
