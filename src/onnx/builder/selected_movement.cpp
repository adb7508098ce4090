#include <algorithm>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/selected.hpp"

namespace onnx2expr::graph::selected {
namespace {

/// The product of the fixed sizes up to the first other one.
template <class Sizes>
std::int64_t leading_cells(const Sizes& sizes) {
  const auto is_open = [](std::int64_t size) { return size < 0; };
  return cell_count(Shape(sizes.begin(), std::ranges::find_if(sizes, is_open)));
}

std::int64_t trailing_cells(const Shape& shape) { return leading_cells(Shape(shape.rbegin(), shape.rend())); }

std::int64_t fixed_cells(Shape shape) {
  std::erase_if(shape, [](std::int64_t size) { return size < 0; });
  return cell_count(shape);
}

/// The size of all cells in one row.
std::int64_t flat_size(Builder& builder, const Shape& shape) {
  return selection_where(graph::reshape(mask_of(builder, shape), {-1}));
}

/// What -1 stands for in the shape, in which it is the only size that is not fixed.
std::int64_t open_size(const Value& x, const Shape& shape) {
  Builder& builder = x.builder();
  const std::int64_t before = leading_cells(shape);
  const std::int64_t after = trailing_cells(shape);
  if (leading_cells(x.shape()) % before == 0 && trailing_cells(x.shape()) % after == 0) {
    // Each new row lies within an old one, so the cells stay in their slots.
    const Value mask = graph::reshape(mask_of(builder, x.shape()), {before, -1, after});
    return selection_where(take(take(mask, 2, 0), 0, 0));
  }
  const Value length = size_as_value(builder, flat_size(builder, x.shape()));
  return bounded_sizes_in(graph::reshape(length / static_cast<double>(before * after), {1}))[0];
}

/// Whether only the fixed sizes around the selections change. -1 may stand for one of them.
bool keeps_rows(const Shape& from, const Shape& to) {
  const auto outline = [](const Shape& shape) {
    Shape sizes{1};
    for (const std::int64_t size : shape) {
      if (size < 0) sizes.insert(sizes.end(), {size, 1});
      if (size >= 0) sizes.back() *= size;
    }
    return sizes;
  };
  const auto fits = [](std::int64_t own, std::int64_t wanted) { return own == wanted || wanted == -1; };
  return std::ranges::equal(outline(from), outline(to), fits);
}

}  // namespace

Value remap(const Value& x, const Shape& shape, const std::function<Indices(const Indices&)>& source) {
  Builder& builder = x.builder();
  const int rank = static_cast<int>(shape.size());
  Indices indices;
  Shape slots;
  for (int axis = 0; axis < rank; ++axis) {
    const std::string name = ir::axis_name(axis, rank);
    indices.push_back(shape[axis] == 1 ? builder.pool().number(0) : builder.pool().index(name));
    slots.push_back(slot_count(builder, shape[axis]));
  }
  const Indices address = source(indices);
  for (int from = 0; from < x.rank(); ++from) {
    bool stays = false;
    bool reads_slots = false;
    for (int to = 0; to < rank; ++to) {
      if (!builder.axes().is_selection(shape[to])) continue;
      stays |= address[from] == indices[to] && x.shape()[from] == shape[to];
      reads_slots |= std::ranges::contains(address[from].free_indices(), indices[to].name());
    }
    if (!stays && (reads_slots || is_selection(x, from)))
      unsupported("it moves the rows that a condition has picked");
  }
  return with_shape(graph::remap(slots_of(x), slots, source), shape);
}

Value reshape(const Value& x, Shape shape) {
  Builder& builder = x.builder();
  const Value slots = slots_of(x);
  if (x.empty() || keeps_rows(x.shape(), shape) || has_variable_axis(slots.shape())) return {};
  if (fixed_cells(shape) == 0) return builder.full(x.type(), shape, 0);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const auto rows = [](Shape sizes) {
      std::erase_if(sizes, [](std::int64_t size) { return !is_variable(size); });
      return sizes;
    };
    if (!rows(shape).empty() && rows(shape) != rows(x.shape()))
      unsupported("it divides one length that depends on the data by another");
    *open = rows(shape).empty() ? open_size(x, shape) : fixed_cells(x.shape()) / fixed_cells(shape);
  }
  const Value cells = with_shape(graph::reshape(slots, {-1}), {flat_size(builder, x.shape())});
  const Value placed = slots_of(conformed(cells, {flat_size(builder, shape)}));
  return with_shape(graph::reshape(placed, mask_of(builder, shape).shape()), shape);
}

Value concat(const Values& parts, std::int64_t axis) {
  Values present = parts;
  std::erase_if(present, [](const Value& part) { return part.empty(); });
  if (present.empty()) unsupported("it joins tensors with no cells, whose lengths depend on the data");
  if (present.size() == 1) return present[0];
  Builder& builder = present[0].builder();
  const int position = present[0].axis(axis);
  Shape shape = present[0].shape();
  bool joins_selection = false;
  for (const Value& part : present) {
    check(part.rank() == present[0].rank(), "cannot concatenate {} and {}", to_string(present[0].shape()),
          to_string(part.shape()));
    joins_selection |= is_selection(part, position);
    for (int other = 0; other < part.rank(); ++other) {
      if (builder.axes().is_selection(shape[other]) && !is_selection(part, other))
        shape[other] = part.shape()[other];
    }
  }
  Values slots;
  Values masks;
  for (const Value& part : present) {
    shape[position] = part.shape()[position];
    slots.push_back(slots_of(conformed(part, shape)));
    masks.push_back(mask_of(builder, shape[position]));
  }
  const Value whole = graph::concat(slots, position);
  shape[position] = joins_selection ? selection_where(graph::concat(masks, 0)) : whole.size(position);
  return with_shape(whole, shape);
}

}  // namespace onnx2expr::graph::selected
