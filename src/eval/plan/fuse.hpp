#pragma once

#include <span>
#include <vector>

#include "eval/plan/graph.hpp"

namespace onnx2expr::eval {

/// A node that needs a buffer, with what fills it.
struct Task {
  NodeId node = 0;
  std::vector<Operand> inputs;
  std::vector<Write> writes;
};

/// The tasks that compute `nodes`, which are sorted. A cellwise node that is not among the sorted `results`
/// joins the kernel of its users if they all share one, and read it cell for cell.
std::vector<Task> fuse(const Graph& graph, std::span<const NodeId> nodes, std::span<const NodeId> results);

}  // namespace onnx2expr::eval
