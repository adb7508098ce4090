#include "opt/view.hpp"

#include <algorithm>

#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::opt {
namespace {

std::optional<View> view_through_peek(Expr peek, const Type& type) {
  View view{peek[0], type, {}};
  if (!view.source.is_closed()) return std::nullopt;
  for (const auto& [name, size] : view.source.type().dimensions()) {
    const auto position = std::ranges::find(peek.names(), name);
    if (position == peek.names().end()) {
      view.indices.push_back(peek.pool().index(name));
      continue;
    }
    const Expr index = peek[1 + (position - peek.names().begin())];
    const auto table = tabulate(index, type);
    if (!table || !table->is_within(size)) return std::nullopt;
    view.indices.push_back(simplest_formula(index, *table));
  }
  return view;
}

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
  if (value.is(Kind::Peek)) return view_through_peek(value, value.type());
  if (value.is(Kind::Generate) && value[0].is(Kind::Peek)) {
    // A generate may also convert the cells, which a view does not.
    if (value[0][0].type().cell() != value.type().cell()) return std::nullopt;
    return view_through_peek(value[0], value.type());
  }
  if (!value.is(Kind::Rename)) return std::nullopt;
  View view{value[0], value.type(), {}};
  for (const std::string& name : value.names()) view.indices.push_back(value.pool().index(name));
  return view;
}

Expr offset_of(const View& view) { return offset_of(view.indices, view.source.type(), view.source.pool()); }

ir::Address address_of(const View& view) {
  ir::Address address;
  for (const std::string& name : view.source.type().names())
    address.emplace_back(name, view.indices[address.size()]);
  return address;
}

Expr as_generate(const View& view) {
  return ir::generate(view.type, ir::peek(view.source, address_of(view)));
}

Expr simplest_form(const View& view) {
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
      return as_generate(view);
    }
  }
  if (std::ssize(names) < view.type.rank()) return as_generate(view);
  return ir::rename_all(ir::peek(view.source, std::move(fixed)), names);
}

Expr part_of_view(const View& view, Expr operand) {
  ir::Address address;
  Names used;
  ir::Dimensions dimensions;
  for (const ir::Dimension& dimension : operand.type().dimensions()) {
    const int axis = view.source.type().axis_of(dimension.name);
    address.emplace_back(dimension.name,
                         axis < 0 ? operand.pool().index(dimension.name) : view.indices[axis]);
    if (axis < 0) dimensions.push_back(dimension);
    if (axis >= 0) used = united(used, view.indices[axis].free_indices());
  }
  for (const std::string& name : used) dimensions.push_back({name, view.type.size_of(name)});
  return ir::generate(Type(operand.type().cell(), std::move(dimensions)),
                      ir::peek(operand, std::move(address)));
}

Expr reshape(Expr value, const Type& type, std::int64_t start) {
  if (value.type().shape() == type.shape()) return ir::rename_all(value, type.names());
  ir::Pool& pool = value.pool();
  std::vector<Expr> own;
  for (const std::string& name : type.names()) own.push_back(pool.index(name));
  const Expr offset = offset_of(own, type, pool) + static_cast<double>(start);
  const std::vector<std::int64_t> strides = strides_of(value.type().shape());
  View view{value, type, {}};
  for (const auto& [name, size] : value.type().dimensions()) {
    const Expr index = ir::unary(UnaryOp::Floor, offset / static_cast<double>(strides[view.indices.size()])) %
                       static_cast<double>(size);
    const auto table = tabulate(index, type);
    view.indices.push_back(table ? simplest_formula(index, *table) : index);
  }
  return as_generate(view);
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
