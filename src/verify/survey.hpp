#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "graph/lower.hpp"

namespace onnx2expr::verify {

/// Each node under the program's outputs.
std::vector<expr::Expr> output_nodes(const expr::Program& program);

/// The most float cells that the program adds into one value.
std::int64_t longest_float_sum(const expr::Program& program);

/// Adds the node's inputs, and the outer values that its subgraphs read.
void collect_reads(const load::Node& node, std::set<std::string>& names);

}  // namespace onnx2expr::verify
