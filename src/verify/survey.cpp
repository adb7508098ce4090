#include "verify/survey.hpp"

#include <algorithm>

#include "ir/walk.hpp"

namespace onnx2expr::verify {

std::vector<ir::Expr> output_nodes(const ir::Program& program) {
  std::vector<ir::Expr> roots;
  for (const ir::Output& output : program.outputs) roots.push_back(output.value);
  return ir::postorder(roots);
}

bool has_trees(const load::Graph& graph) {
  return any_node(graph, [](const load::Node& node) { return node.op_type.starts_with("TreeEnsemble"); });
}

bool any_node(const load::Graph& graph, const std::function<bool(const load::Node&)>& test) {
  return std::ranges::any_of(graph.nodes, [&](const load::Node& node) {
    return test(node) ||
           std::ranges::any_of(node.subgraphs(), [&](const auto* body) { return any_node(*body, test); });
  });
}

void collect_reads(const load::Node& node, std::set<std::string>& names) {
  names.insert(node.inputs.begin(), node.inputs.end());
  for (const load::Graph* body : node.subgraphs()) {
    for (const auto& [name, reader] : body->captures) names.insert(name);
  }
}

}  // namespace onnx2expr::verify
