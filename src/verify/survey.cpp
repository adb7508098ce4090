#include "verify/survey.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ir/walk.hpp"

namespace onnx2expr::verify {

std::vector<ir::Expr> output_nodes(const ir::Program& program) {
  std::vector<ir::Expr> roots;
  for (const ir::Output& output : program.outputs) roots.push_back(output.value);
  return ir::postorder(roots);
}

double cells_computed(std::span<const ir::Expr> nodes, double length) {
  // A row costs its labels too.
  constexpr double kCellsForALabel = 16;
  double cells = 0;
  for (const ir::Expr node : nodes) {
    const int mapped = node.type().is_dense() || !node.uses_features() ? 0 : node.type().mapped_part().rank();
    cells += (static_cast<double>(node.type().dense_cell_count()) + (mapped * kCellsForALabel)) *
             std::pow(length, std::min(mapped, 2));
  }
  return cells;
}

std::set<std::string> values_behind(const load::Graph& graph,
                                    const std::function<bool(const load::Node&)>& is_chosen) {
  std::set<std::string> names;
  const auto is_behind = [&](const std::string& name) { return names.contains(name); };
  for (const load::Node& node : graph.nodes | std::views::reverse) {
    if (is_chosen(node) || std::ranges::any_of(node.outputs, is_behind)) names.insert_range(node.reads());
  }
  return names;
}

}  // namespace onnx2expr::verify
