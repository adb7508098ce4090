#include "support/tree_documents.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "ir/walk.hpp"
#include "verify/probe_values.hpp"

namespace onnx2expr::testing {

Tensor farthest_doubles(const Tensor& floats) {
  std::vector<double> cells;
  for (const float cell : floats.cells<float>()) {
    const float direction = (cells.size() / 3 % 2 == 0 ? 1.F : -1.F) * std::numeric_limits<float>::infinity();
    const double midpoint = (double{cell} + std::nextafter(cell, direction)) / 2;
    const double farthest = static_cast<float>(midpoint) == cell ? midpoint : std::nextafter(midpoint, cell);
    cells.push_back(static_cast<float>(farthest) == cell ? farthest : cell);
  }
  return Tensor::from_doubles(ElementType::Double, floats.shape(), cells);
}

void move_near_thresholds(const ir::Program& program, io::Documents& documents) {
  verify::ProbeValues values(program);
  std::map<verify::InputCell, std::map<std::uint32_t, ir::Expr>> conditions;
  for (const ir::Expr value : ir::postorder(program.results())) {
    if (!value.is(ir::Kind::Forest)) continue;
    for (const ir::Expr node : ir::branch_nodes(ir::forest_of(value).trees)) {
      const auto cell = values.cell_of(ir::as_split(node[0])->feature);
      if (cell && program.inputs[cell->input].element_type == ElementType::Float)
        conditions[*cell][node[0].id()] = node[0];
    }
  }

  std::mt19937_64 random(documents.count);
  for (const auto& [cell, by_id] : conditions) {
    const std::vector<std::pair<std::uint32_t, ir::Expr>> choices(by_id.begin(), by_id.end());
    Tensor& input = documents.inputs[cell.input];
    for (std::int64_t offset = cell.offset; offset < input.size(); offset += input.size() / documents.count) {
      const ir::Expr condition = choices[random() % choices.size()].second;
      const verify::Aim aim = random() % 2 == 0 ? verify::Aim::Below : verify::Aim::Above;
      const auto value = values.aim_at(condition, aim, random());
      if (value) input.mutable_cells<float>()[offset] = static_cast<float>(value->number);
    }
  }
}

}  // namespace onnx2expr::testing
