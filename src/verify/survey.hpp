#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx/load/graph_draft.hpp"

namespace onnx2expr::verify {

/// Each node under the program's outputs.
std::vector<ir::Expr> output_nodes(const ir::Program& program);

/// About how many cells the program computes for a document whose variable axes have this length.
double cells_computed(std::span<const ir::Expr> nodes, double length);

inline bool is_tree(const load::Node& node) { return node.op_type.starts_with("TreeEnsemble"); }

/// What the chosen nodes read, and all that this is computed from.
std::set<std::string> values_behind(const load::Graph& graph,
                                    const std::function<bool(const load::Node&)>& is_chosen);

}  // namespace onnx2expr::verify
