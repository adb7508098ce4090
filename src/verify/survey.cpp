#include "verify/survey.hpp"

#include <algorithm>

#include "expr/walk.hpp"

namespace onnx2expr::verify {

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

}  // namespace onnx2expr::verify
