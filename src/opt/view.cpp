#include "opt/view.hpp"

#include <algorithm>

#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::opt {
namespace {

/// The row-major position of the cell that the indices address.
Expr offset_of(std::span<const Expr> indices, const Type& type, ir::Pool& pool) {
  const std::vector<std::int64_t> strides = strides_of(type.shape());
  Expr offset = pool.number(0);
  for (std::size_t axis = 0; axis < indices.size(); ++axis)
    offset = offset + (indices[axis] * static_cast<double>(strides[axis]));
  return offset;
}

}  // namespace

std::optional<View> as_view(Expr value) {
  if (ir::meets_mapped(value)) return std::nullopt;
  if (value.is(Kind::View))
    return View{value[0], value.type(), {std::from_range, value.operands().subspan(1)}};
  const bool is_slice =
      value.is(Kind::Peek) && std::ranges::all_of(value.operands().subspan(1), &Expr::is_known);
  if (!is_slice && !value.is(Kind::Rename)) return std::nullopt;
  View view{value[0], value.type(), ir::indices_of(value.pool(), value[0].type())};
  for (std::size_t i = 0; i < value.names().size(); ++i) {
    const std::string& name = value.names()[i];
    if (is_slice) {
      view.indices[value[0].type().axis_of(name)] = value[i + 1];
    } else {
      view.indices[i] = value.pool().index(name);
    }
  }
  return view;
}

Expr offset_of(const View& view) { return offset_of(view.indices, view.source.type(), view.source.pool()); }

ir::Address address_of(const View& view) { return ir::address_of(view.source.type().names(), view.indices); }

Expr simplest_form(View view) {
  for (Expr& index : view.indices) {
    if (const auto table = tabulate(index, view.type)) index = simplest_formula(index, *table);
  }
  ir::Address fixed;
  Names names;
  for (std::size_t axis = 0; axis < view.indices.size(); ++axis) {
    const auto& [name, size] = view.source.type().dimensions()[axis];
    const Expr index = view.indices[axis];
    if (index.is(Kind::Number)) {
      fixed.emplace_back(name, index);
    } else if (index.is(Kind::Index) && view.type.size_of(index.name()) == size &&
               !std::ranges::contains(names, index.name())) {
      names.push_back(index.name());
    } else {
      return as_node(view);
    }
  }
  if (std::ssize(names) < view.type.rank()) return as_node(view);
  return ir::rename_all(ir::peek(view.source, std::move(fixed)), names);
}

Expr part_of_view(const View& view, Expr operand) {
  std::vector<Expr> indices;
  Names used;
  ir::Dimensions dimensions;
  for (const ir::Dimension& dimension : operand.type().dimensions()) {
    const int axis = view.source.type().axis_of(dimension.name);
    indices.push_back(axis < 0 ? operand.pool().index(dimension.name) : view.indices[axis]);
    if (axis < 0) dimensions.push_back(dimension);
    if (axis >= 0) used = united(used, view.indices[axis].free_indices());
  }
  for (const std::string& name : used) dimensions.push_back({name, view.type.size_of(name)});
  return ir::view(Type(operand.type().cell(), std::move(dimensions)), operand, indices);
}

Expr reshape(Expr value, const Type& type, std::int64_t start) {
  if (value.type().shape() == type.shape()) return ir::rename_all(value, type.names());
  const Expr offset =
      offset_of(ir::indices_of(value.pool(), type), type, value.pool()) + static_cast<double>(start);
  const std::vector<std::int64_t> strides = strides_of(value.type().shape());
  View view{value, type, {}};
  for (const auto& [name, size] : value.type().dimensions()) {
    const Expr index = ir::unary(UnaryOp::Floor, offset / static_cast<double>(strides[view.indices.size()])) %
                       static_cast<double>(size);
    const auto table = tabulate(index, type);
    view.indices.push_back(table ? simplest_formula(index, *table) : index);
  }
  return as_node(view);
}

std::optional<Walk> walk_of(const View& view) {
  const auto offset = as_strided(offset_of(view), view.type);
  if (!offset) return std::nullopt;
  Walk walk{.start = offset->base};
  for (const auto& [name, size] : view.type.dimensions()) {
    std::vector<Loop> loops;
    std::int64_t covered = 1;
    for (const Term& term : offset->terms) {
      if (term.dimension != name) continue;
      loops.insert(loops.begin(), {term.size, term.stride});
      covered *= term.size;
    }
    if (loops.empty() && size > 1) loops.push_back({size, 0});
    if (covered > size) return std::nullopt;
    for (const Loop loop : loops) {
      if (!walk.loops.empty() && walk.loops.back().stride == loop.size * loop.stride) {
        walk.loops.back() = {walk.loops.back().size * loop.size, loop.stride};
      } else {
        walk.loops.push_back(loop);
      }
    }
  }
  return walk;
}

}  // namespace onnx2expr::opt
