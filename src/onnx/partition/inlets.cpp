#include "onnx/partition/inlets.hpp"

#include <algorithm>
#include <ranges>

#include "ir/build.hpp"
#include "onnx/partition/runtime_kernels.hpp"

namespace onnx2expr::partition {
namespace {

using ir::Expr;

/// What a Gather in the part takes for each cell.
constexpr double kGatheredCell = 5;

/// The dense tensor that an input of the model is bound to, if there is one.
Expr feature_of(const Survey::Value& value, const Survey& survey) {
  const std::vector<ir::Input>& inputs = survey.lowered().program.inputs;
  const auto input = std::ranges::find(inputs, value.output().name, &ir::Input::name);
  if (input == inputs.end() || input->length) return {};
  const Expr feature = input->features.front();
  return feature.is_scalar() || std::cmp_greater(feature.type().rank(), kMostAxes) ? Expr() : feature;
}

/// Java takes only the names d0, d1 and so on. `skipped` of them are left out.
Expr with_axis_names(Expr tensor, int skipped = 0) {
  const Shape ones(static_cast<std::size_t>(skipped + tensor.type().rank()), 1);
  const ir::Names names = ir::Type::positional(ir::CellType::Float, ones).names();
  return ir::rename_all(tensor, {names.begin() + skipped, names.end()});
}

Expr tensor_for(const Survey::Value& value, const Survey& survey, const Wrapper& wrapper) {
  const ir::Type port = port_type(value);
  if (const Expr feature = feature_of(value, survey)) {
    const ir::CellType cell = feature.type().cell();
    if (cell == ir::CellType::Double) return ir::cell_cast(with_axis_names(feature), port.cell());
    return ir::cell_cast(with_axis_names(feature), wrapper.widens_cells ? cell : ir::CellType::Float);
  }
  const Expr plain = value.output().value;
  return plain.is_scalar() ? ir::literal(port, {&plain, 1}) : ir::cell_cast(plain, port.cell());
}

std::int64_t cells_in(const Inlet& inlet) { return inlet.tensor.type().cell_count(); }

bool is_row(const Inlet& inlet) { return inlet.tensor.type().shape().back() == cells_in(inlet); }

Expr joined_rows(Expr first, Expr second) {
  const int rank = std::max(first.type().rank(), second.type().rank());
  const auto aligned = [&](Expr row) {
    return with_axis_names(ir::cell_cast(row, decay(row.type().cell())), rank - row.type().rank());
  };
  return ir::concat(aligned(first), aligned(second), aligned(first).type().names().back());
}

}  // namespace

std::vector<Inlet> inlets_for(const Piece::Values& arguments, const Survey& survey, const Wrapper& wrapper) {
  std::vector<Inlet> inlets;
  std::vector<Inlet> rows;
  for (const Survey::Value* argument : arguments) {
    const Inlet inlet{tensor_for(*argument, survey, wrapper), {argument}};
    (is_row(inlet) ? rows : inlets).push_back(inlet);
  }
  // The shortest rows are the cheapest to join, and each join saves less than the one before.
  std::ranges::stable_sort(rows, {}, cells_in);
  for (auto ports = static_cast<int>(arguments.size()) + 1; rows.size() > 1; --ports) {
    const Expr both = joined_rows(rows[0].tensor, rows[1].tensor);
    const double gathering =
        (2 * kNodeCost) + (kGatheredCell * static_cast<double>(both.type().cell_count()));
    const double saved = wrapper.call_cost(ports, 0, 0) - wrapper.call_cost(ports - 1, 0, 0);
    if (saved < gathering + wrapper.step_cost(both)) break;
    Inlet joined{both, std::move(rows[0].values)};
    joined.values.append_range(rows[1].values);
    rows.erase(rows.begin(), rows.begin() + 2);
    const auto place = std::ranges::upper_bound(rows, cells_in(joined), {}, cells_in);
    rows.insert(place, std::move(joined));
  }
  inlets.append_range(rows);
  std::ranges::stable_sort(
      inlets, {}, [&](const Inlet& inlet) { return std::ranges::find(arguments, inlet.values.front()); });
  return inlets;
}

}  // namespace onnx2expr::partition
