#include "verify/survey.hpp"

#include <algorithm>

#include "expr/walk.hpp"

namespace onnx2expr::verify {
namespace {

/// `used` has the graph's values that are needed from outside.
const load::Node* unused_loop_in(const load::Graph& graph, std::set<std::string> used) {
  const auto is_read = [&](const std::string& value) { return !value.empty() && used.contains(value); };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool is_used = std::ranges::any_of(node->outputs, is_read);
    if (node->op_type == "Loop" && !is_used) return &*node;
    if (is_used) collect_reads(*node, used);
    for (const load::Graph* body : node->subgraphs()) {
      std::set<std::string> results;
      for (const load::ValueInfo& output : body->outputs) {
        if (is_used) results.insert(output.name);
      }
      if (const load::Node* loop = unused_loop_in(*body, std::move(results))) return loop;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<expr::Expr> output_nodes(const expr::Program& program) {
  std::vector<expr::Expr> roots;
  for (const expr::Output& output : program.outputs) roots.push_back(output.value);
  return expr::postorder(roots);
}

std::int64_t longest_float_sum(const expr::Program& program) {
  std::int64_t longest = 0;
  for (const expr::Expr node : output_nodes(program)) {
    const bool is_sum = node.is(expr::Aggregator::Sum) || node.is(expr::Aggregator::Avg);
    if (is_sum && node[0].type().cell() != expr::CellType::Double) {
      longest = std::max(longest, node[0].type().cell_count() / node.type().cell_count());
    }
  }
  return longest;
}

void collect_reads(const load::Node& node, std::set<std::string>& names) {
  names.insert(node.inputs.begin(), node.inputs.end());
  for (const load::Graph* body : node.subgraphs()) {
    for (const auto& [name, reader] : body->captures) names.insert(name);
  }
}

const load::Node* unused_loop(const load::Graph& graph, const graph::Lowered& lowered) {
  std::set<std::string> used;
  for (const graph::LoweredValue& value : lowered.values) used.insert(value.output.name);
  return unused_loop_in(graph, std::move(used));
}

}  // namespace onnx2expr::verify
