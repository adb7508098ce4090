#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx/load/model.hpp"

namespace onnx2expr::verify {

/// Each node under the program's outputs.
std::vector<ir::Expr> output_nodes(const ir::Program& program);

/// About how many cells the program computes for a document whose variable axes have this length.
double cells_computed(std::span<const ir::Expr> nodes, double length);

inline bool is_tree(const load::Node& node) { return node.op_type.starts_with("TreeEnsemble"); }
/// Subgraphs included.
bool any_node(const load::Graph& graph, const std::function<bool(const load::Node&)>& test);

/// What the chosen nodes read, and all that this is computed from.
std::set<std::string> values_behind(const load::Graph& graph,
                                    const std::function<bool(const load::Node&)>& is_chosen);

/// Where a product of bytes has its weights and their zero point.
struct WeightInputs {
  std::size_t weights;
  std::size_t zero_point;
};
/// By operator.
inline const std::map<std::string, WeightInputs> kByteProducts{
    {"MatMulInteger", {1, 3}}, {"DynamicQuantizeMatMul", {1, 3}}, {"MatMulIntegerToFloat", {1, 5}},
    {"QAttention", {1, 7}},    {"QLinearMatMul", {3, 5}},         {"QLinearConv", {3, 5}},
    {"QGemm", {3, 5}}};

}  // namespace onnx2expr::verify
