#include "verify/paddings.hpp"

#include <algorithm>
#include <ranges>

#include "ir/walk.hpp"
#include "ir/zero_test.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {

using ir::BinaryOp;
using ir::Expr;
using ir::Kind;

Paddings::Paddings(const ir::Program& shipped) {
  for (const Expr node : output_nodes(shipped)) {
    if (const Expr tested = node.is(Kind::If) ? ir::tested_for_zeros(node[0]) : Expr())
      add(tested, shipped.inputs);
    // The last of several tests is a branch of the one before it.
    if (const Expr tested = node.is(Kind::If) ? ir::tested_for_zeros(node[1]) : Expr())
      add(tested, shipped.inputs);
  }
}

void Paddings::add(Expr tested, std::span<const ir::Input> inputs) {
  double number = 0;
  for (; !tested.is(Kind::Generate) && !tested.operands().empty(); tested = tested[0]) {
    if (tested.is(BinaryOp::Sub) && tested[1].is(Kind::Number)) number = tested[1].number();
  }
  if (!tested.is(Kind::Generate) || !tested[0].is(Kind::Peek)) return;
  const Expr slice = tested[0];
  const std::vector<Expr> sources = ir::postorder(slice.operands().first(1));
  for (const auto [name, index] : std::views::zip(slice.names(), slice.operands().subspan(1))) {
    if (!index.is(BinaryOp::Add) || !index[1].is(Kind::Number) || !slice[0].type().is_dense()) continue;
    const auto length = static_cast<std::int64_t>(index[1].number());
    for (const auto [position, input] : std::views::enumerate(inputs)) {
      if (input.length || !std::ranges::contains(sources, input.features.front())) continue;
      Padding& padding =
          paddings_.emplace_back(Padding{.input = static_cast<std::size_t>(position), .number = number});
      const auto axis = std::ranges::find(input.shape, slice[0].type().size_of(name));
      if (axis != input.shape.end()) {
        padding.rows = *axis;
        padding.cells_in_row = cell_count({axis + 1, input.shape.end()});
      }
      if (!std::ranges::contains(lengths_, length)) lengths_.push_back(length);
    }
  }
}

double Paddings::padded(InputCell cell, std::int64_t length, double value) const {
  const auto padding = std::ranges::find(paddings_, cell.input, &Padding::input);
  if (padding == paddings_.end()) return value;
  if (padding->rows == 1) return static_cast<double>(length);
  return cell.offset / padding->cells_in_row % padding->rows < length ? value : padding->number;
}

}  // namespace onnx2expr::verify
