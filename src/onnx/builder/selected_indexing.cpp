#include <algorithm>
#include <ranges>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/selected.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph::selected {
namespace {

enum class Access : std::uint8_t { Read, Write };

/// The slot of the row at each index, or the number of slots if there is no such row.
Value slots_at(const Value& indices, std::int64_t size, Access access) {
  Builder& builder = indices.builder();
  const VariableAxis selection = builder.axes()[size];
  if (is_variable(selection.parent))
    unsupported("it takes rows that a condition has picked by their position");
  const auto none = static_cast<double>(selection.parent);
  if (selection.is_open && indices.range().is_inside(Range::between(0, none - 1))) return indices;
  const Value length = size_as_value(builder, size);
  const auto from_the_front = [&](Expr index, Expr rows) {
    const Expr forward = choose(greater_equal(index, 0), index, index + rows);
    return choose(greater_equal(forward, 0), minimum(forward, none), none);
  };
  Value position =
      join(for_index(indices), length, ElementType::Int64, from_the_front, Range::between(0, none));
  // Nothing can read what is written past the slots of an open selection.
  if (selection.is_open && access == Access::Write) return position;
  const Value mask = mask_of(builder, size);
  if (selection.is_prefix) return select(position < length, position, none);
  const Value rows_so_far = cumulate(retype(mask, ElementType::Int64), Aggregator::Sum, 0);
  return sum(rows_so_far <= unsqueeze(position, {-1}), {-1});
}

/// Indices into an axis as slots, for its slots. One that stands for no row is still in range.
Value slot_indices(const Value& indices, std::int64_t size, Access access) {
  Builder& builder = indices.builder();
  const Value translated = builder.axes().is_selection(size) ? slots_at(indices, size, access) : indices;
  const std::int64_t count = slot_count(builder, size);
  Value slots = slots_of(translated);
  if (!has_selection(translated) || slots.empty()) return slots;
  Value known = slots.is_constant() ? builder.constant(slots.constant()) : slots;
  if (known.range().is_inside(Range::between(0, at_most(count) - 1))) return known;
  return filled(translated, all_axes(translated), 0);
}

/// The same for the index tuples of GatherND and ScatterND.
Value slot_tuples(const Value& data, const Value& indices, std::int64_t batch_dims, Access access) {
  Values parts;
  for (std::int64_t part = 0; part < indices.size(-1); ++part)
    parts.push_back(slot_indices(take(indices, -1, part), data.shape()[batch_dims + part], access));
  return stack(parts, -1);
}

bool names_each_in_turn(const Value& indices, std::int64_t count) {
  return indices.is_constant() && indices.size() == count &&
         std::ranges::equal(indices.constant().to_int64s(), std::views::iota(std::int64_t{0}, count));
}

/// A selection's rows mostly stay in their slots, and then nothing is looked up.
Value gather_slots(const Value& data, const Value& indices, int axis) {
  if (has_variable_axis(data.shape()) || !names_each_in_turn(indices, data.size(axis)))
    return graph::gather(data, indices, axis);
  Shape shape = data.shape();
  shape.insert_range(shape.erase(shape.begin() + axis), indices.shape());
  return graph::reshape(data, shape);
}

Value gather_nd_slots(const Value& data, const Value& tuples, std::int64_t batch_dims) {
  if (batch_dims > 0 || !tuples.is_constant() || tuples.empty() || has_variable_axis(data.shape()))
    return graph::gather_nd(data, tuples, batch_dims);
  const std::int64_t depth = tuples.size(-1);
  Value offsets = data.builder().scalar(ElementType::Int64, 0);
  for (int part = 0; part < depth; ++part) {
    const Value index = normalize_indices(take(tuples, -1, part), data.size(part));
    offsets = (offsets * static_cast<double>(data.size(part))) + index;
  }
  Shape rows(data.shape().begin() + depth, data.shape().end());
  rows.insert(rows.begin(), cell_count({data.shape().begin(), data.shape().begin() + depth}));
  return gather_slots(graph::reshape(data, rows), data.builder().constant(offsets.constant()), 0);
}

Shape gathered_shape(const Value& data, const Value& indices, std::int64_t batch_dims) {
  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  shape.insert(shape.end(), data.shape().begin() + batch_dims + indices.size(-1), data.shape().end());
  return shape;
}

/// The data's shape along one axis, and the indices' along the others.
Shape covered_shape(const Value& data, const Value& indices, int axis) {
  check(indices.rank() == data.rank(), "indices of shape {} do not fit data of shape {}",
        to_string(indices.shape()), to_string(data.shape()));
  Shape shape = indices.shape();
  shape[axis] = data.shape()[axis];
  return shape;
}

}  // namespace

Value gather(const Value& data, const Value& indices, int axis) {
  Shape shape = data.shape();
  shape.insert_range(shape.erase(shape.begin() + axis), indices.shape());
  const Value slots = slot_indices(indices, data.shape()[axis], Access::Read);
  return with_shape(gather_slots(slots_of(data), slots, axis), shape);
}

Value gather_elements(const Value& data, const Value& indices, int axis) {
  const Value covered = slots_of(conformed(data, covered_shape(data, indices, axis)));
  const Value slots = slot_indices(indices, data.shape()[axis], Access::Read);
  return with_shape(graph::gather_elements(covered, slots, axis), indices.shape());
}

Value gather_nd(const Value& data, const Value& indices, std::int64_t batch_dims) {
  Shape batched = data.shape();
  std::copy_n(indices.shape().begin(), batch_dims, batched.begin());
  const Value tuples = slot_tuples(data, indices, batch_dims, Access::Read);
  return with_shape(gather_nd_slots(slots_of(conformed(data, batched)), tuples, batch_dims),
                    gathered_shape(data, indices, batch_dims));
}

Value scatter_elements(const Value& data, const Value& indices, const Value& updates, int axis,
                       Combine combine) {
  Builder& builder = data.builder();
  const Shape covered = covered_shape(data, indices, axis);
  for (int other = 0; other < data.rank(); ++other) {
    if (builder.axes().is_selection(covered[other]) || is_selection(data, other)) {
      if (covered[other] != data.shape()[other]) unsupported("its indices cover only a part of its data");
    }
  }
  const Value slots = slot_indices(indices, data.shape()[axis], Access::Write);
  const Value values = slots_of(conformed(updates, indices.shape()));
  const Value is_active = has_selection(indices) ? mask_of(builder, indices.shape()) : Value();
  return with_shape(graph::scatter_elements(slots_of(data), slots, values, axis, combine, is_active),
                    data.shape());
}

Value scatter_nd(const Value& data, const Value& indices, const Value& updates, Combine combine) {
  check(indices.rank() > 0 && indices.size(-1) <= data.rank(),
        "indices of shape {} do not fit data of shape {}", to_string(indices.shape()),
        to_string(data.shape()));
  const Value tuples = slot_tuples(data, indices, 0, Access::Write);
  const Value values = slots_of(conformed(updates, gathered_shape(data, indices, 0)));
  const Shape each_tuple(indices.shape().begin(), indices.shape().end() - 1);
  const Value is_active = has_selection(indices) ? mask_of(data.builder(), each_tuple) : Value();
  return with_shape(graph::scatter_nd(slots_of(data), tuples, values, combine, is_active), data.shape());
}

}  // namespace onnx2expr::graph::selected
