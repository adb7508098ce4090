#pragma once

#include <vector>

#include "onnx/graph/lower.hpp"
#include "onnx/load/model.hpp"

namespace onnx2expr::partition {

/// ONNX Runtime's nanoseconds for each node of the graph, by position, on one thread and at frozen shapes.
/// A node that it folds or drops costs nothing, and so does one that no output of `lowered` needs. Nodes that
/// it fuses share one kernel's time. The call itself is `vespa::Engine::onnx_call_cost`.
std::vector<double> runtime_costs(const load::Graph& graph, const graph::Lowered& lowered);

}  // namespace onnx2expr::partition
