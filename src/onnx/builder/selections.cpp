#include "onnx/builder/selections.hpp"

#include <algorithm>
#include <cmath>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/indexing.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

/// A bound of a slice that is farther out than this reaches the end of any axis.
constexpr double kPastEveryAxis = 0x1p31;

Shape slots_shape(Builder& builder, Shape shape) {
  for (std::int64_t& size : shape) size = slot_count(builder, size);
  return shape;
}

Value with_size(const Value& x, std::int64_t axis, std::int64_t size) {
  Shape shape = x.shape();
  shape[axis] = size;
  return with_shape(x, shape);
}

/// The condition along an axis of this size, and false where it has no more cells.
Value condition_along(const Value& condition, std::int64_t size) {
  if (condition.shape()[0] == size) return condition;
  Builder& builder = condition.builder();
  const std::int64_t own = condition.shape()[0];
  if (!is_variable(own) && !is_variable(size)) return pad_axis(condition, 0, 0, size - own);
  if (!is_selection(condition, 0) && !builder.axes().is_selection(size))
    return broadcast_to(condition, {size});
  const Value positions = builder.iota(size);
  const Value exists = positions < size_as_value(builder, own);
  return condition.empty() ? exists : logical_and(exists, gather(condition, select(exists, positions, 0)));
}

Value reversed(const Value& x, int axis) {
  const Value mask = flip(mask_of(x.builder(), x.shape()[axis]), 0);
  return with_size(flip(with_size(x, axis, mask.size()), axis), axis, selection_where(mask));
}

/// The first rows of an axis, if they are known without a new mask.
Value known_front(const Value& x, int axis, const Value& end) {
  Builder& builder = x.builder();
  const std::int64_t size = x.shape()[axis];
  if (end.range().low >= kPastEveryAxis - 1) return x;
  const std::optional<std::int64_t> counted = selection_counted_by(end);
  if (counted == size) return x;
  if (!counted || is_variable(size) || builder.axes()[*counted].is_open) return {};
  const std::int64_t most = slot_count(builder, *counted);
  return !is_variable(most) && most <= size ? gather(x, builder.iota(*counted), axis) : Value();
}

/// What broadcasting makes of two sizes, of which one is a selection.
std::int64_t common_size(Builder& builder, std::int64_t first, std::int64_t second) {
  if (!is_variable(first) || !is_variable(second)) return is_variable(first) ? second : first;
  const Value length = size_as_value(builder, first);
  return bounded_sizes_in(reshape(select(equal(length, 1), size_as_value(builder, second), length), {1}))[0];
}

}  // namespace

bool is_selection(const Value& x, std::int64_t axis) {
  return x.builder().axes().is_selection(x.shape()[x.axis(axis)]);
}

bool has_selection(const Value& x) { return x.builder().axes().has_selection(x.shape()); }

std::int64_t slot_count(Builder& builder, std::int64_t size) {
  return builder.axes().is_selection(size) ? builder.axes()[size].parent : size;
}

Value mask_of(Builder& builder, std::int64_t size) {
  if (!builder.axes().is_selection(size)) return builder.full(ElementType::Bool, {size}, 1);
  const VariableAxis& selection = builder.axes()[size];
  if (selection.is_open) unsupported("it needs every row of an axis whose length has no bound");
  return builder.wrap(ElementType::Bool, {selection.parent}, selection.is_picked);
}

Value mask_of(Builder& builder, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  Value all;
  for (int axis = 0; axis < rank; ++axis) {
    if (!builder.axes().is_selection(shape[axis])) continue;
    const Value own = along(mask_of(builder, shape[axis]), axis, rank);
    all = all ? logical_and(all, own) : own;
  }
  return broadcast_to(all ? all : builder.scalar(ElementType::Bool, 1), slots_shape(builder, shape));
}

Value positions_in(Builder& builder, std::int64_t size) {
  const Value mask = mask_of(builder, size);
  const std::int64_t slots = mask.shape()[0];
  if (builder.axes()[size].is_prefix) return with_shape(builder.iota(slots), {size});
  const Value before = cumulate(retype(mask, ElementType::Int64), Aggregator::Sum, 0) - mask;
  return with_shape(before.within(0, at_most(slots) - 1), {size});
}

Value slots_of(const Value& x) { return with_shape(x, slots_shape(x.builder(), x.shape())); }

Value with_shape(const Value& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  Builder& builder = x.builder();
  if (x.empty()) return builder.full(x.type(), shape, 0);
  const Value result = moved({x}, [&](const Values& plain) {
    const Value& cells = plain[0];
    if (const std::optional<double> number = cells.uniform())
      return builder.full(cells.type(), shape, *number);
    return expanded(builder, cells.type(), shape, cells.compact(), cells.range());
  });
  return result.with_labels(x.labels());
}

Value filled(const Value& x, const Integers& axes, double filler) {
  Builder& builder = x.builder();
  Value result = x;
  for (const std::int64_t axis : normalize_axes(axes, x.rank())) {
    if (!is_selection(x, axis)) continue;
    const Value mask = mask_of(builder, x.shape()[axis]);
    result = select(along(mask, axis, x.rank()), with_size(result, axis, mask.shape()[0]), filler);
  }
  return result;
}

Value on_slots(const Value& x, const Integers& axes, double filler,
               const std::function<Value(const Value&)>& operation) {
  return with_shape(operation(slots_of(filled(x, axes, filler))), x.shape());
}

Value compress(const Value& x, const Value& condition, std::int64_t axis, bool is_prefix) {
  Builder& builder = x.builder();
  const std::int64_t size = x.shape()[x.axis(axis)];
  const Value wanted = condition_along(condition, size);
  if (wanted.is_constant()) {
    const Integers cells = wanted.constant().to_int64s();
    Integers kept;
    for (std::int64_t position = 0; position < std::ssize(cells); ++position) {
      if (cells[position] != 0) kept.push_back(position);
    }
    return gather(x, builder.integers(kept), axis);
  }
  if (!builder.axes().is_selection(size))
    return with_size(x, x.axis(axis), selection_where(wanted, is_prefix));
  if (wanted.uniform() == 1.0) return x;
  const Value both = logical_and(mask_of(builder, size), slots_of(wanted));
  return with_size(x, x.axis(axis), selection_where(both, is_prefix && builder.axes()[size].is_prefix));
}

Value slice_between(const Value& x, int axis, const Value& start, const Value& end, std::int64_t step) {
  check(step != 0, "a step must not be 0");
  Builder& builder = x.builder();
  const std::int64_t size = x.shape()[axis];
  if (!is_variable(size) && start.is_constant() && end.is_constant())
    return slice(x, axis, start.constant().to_int64s()[0], end.constant().to_int64s()[0], step);
  const bool is_prefix = step == 1 && start.uniform() == 0.0;
  if (const Value front = is_prefix ? known_front(x, axis, end) : Value()) return front;
  if (builder.axes().is_selection(size) && builder.axes()[size].is_open && step > 0 &&
      start.uniform() >= 0.0 && end.uniform() >= 0.0 &&
      end.uniform() <= static_cast<double>(slot_count(builder, size))) {
    return slice(with_size(x, axis, slot_count(builder, size)), axis, start.constant().to_int64s()[0],
                 end.constant().to_int64s()[0], step);
  }
  const Value length = size_as_value(builder, size);
  const auto from_the_front = [&](const Value& bound) {
    const Value near = clip(bound, -kPastEveryAxis, kPastEveryAxis);
    return select(near < 0, near + length, near);
  };
  Value first = from_the_front(start);
  Value last = from_the_front(end);
  if (step < 0) {
    first = length - 1 - maximum(first, 0);
    last = length - 1 - last;
  }
  const Value rows = step < 0 ? reversed(x, axis) : x;
  const Value positions = builder.iota(rows.shape()[axis]);
  Value is_inside = positions < last;
  if (first.range().high > 0) is_inside = logical_and(positions >= first, is_inside);
  const double stride = std::min(std::fabs(static_cast<double>(step)), kPastEveryAxis);
  if (stride > 1) is_inside = logical_and(is_inside, equal(fmod(positions - maximum(first, 0), stride), 0));
  return compress(rows, is_inside, axis, is_prefix);
}

Value conformed(const Value& x, int axis, std::int64_t size) {
  Builder& builder = x.builder();
  if (size == x.shape()[axis] || !(is_selection(x, axis) || builder.axes().is_selection(size))) return x;
  if (!is_variable(size)) builder.hint(size_as_value(builder, x.shape()[axis]), 0, static_cast<double>(size));
  Shape shape = x.shape();
  shape[axis] = size;
  return x.uniform() ? remap(x, shape, {}) : gather(x, builder.iota(size), axis);
}

Value conformed(const Value& x, const Shape& shape) {
  Value result = x;
  for (int axis = 0; axis < x.rank() && x.rank() == std::ssize(shape); ++axis)
    result = conformed(result, axis, shape[axis]);
  return result;
}

Values with_common_lengths(Values operands) {
  if (std::ranges::none_of(operands, has_selection)) return operands;
  Builder& builder = operands[0].builder();
  VariableAxes& axes = builder.axes();
  for (int axis = -std::ranges::max(operands, {}, &Value::rank).rank(); axis < 0; ++axis) {
    const auto size_of = [&](const Value& x) { return x.rank() < -axis ? 1 : x.shape()[x.axis(axis)]; };
    std::int64_t common = 1;
    for (const Value& x : operands) {
      const std::int64_t own = size_of(x);
      if (common == 1) common = own;
      if (own != 1 && own != common && (axes.is_selection(own) || axes.is_selection(common)))
        common = common_size(builder, common, own);
    }
    for (Value& x : operands) {
      if (size_of(x) == common || !axes.is_selection(size_of(x))) continue;
      const Value is_repeated = equal(size_as_value(builder, size_of(x)), 1);
      x = gather(x, select(is_repeated, 0, builder.iota(common)), axis);
    }
  }
  return operands;
}

std::optional<Alternatives> in_common_slots(const Value& first, const Value& second,
                                            const std::function<Value(const Value&, const Value&)>& choose) {
  if (first.rank() != second.rank()) return std::nullopt;
  Builder& builder = first.builder();
  Alternatives both{slots_of(first), slots_of(second), first.shape()};
  for (int axis = 0; axis < first.rank(); ++axis) {
    if (first.shape()[axis] == second.shape()[axis]) continue;
    if (has_variable_axis(both.first.shape()) || has_variable_axis(both.second.shape())) return std::nullopt;
    const std::int64_t slots = std::max(both.first.size(axis), both.second.size(axis));
    const auto padded = [&](const Value& x, int along) {
      Integers after(x.rank(), 0);
      after[along] = slots - x.size(along);
      return pad(x, Integers(x.rank(), 0), after, builder.zero(x.type()));
    };
    const auto mask = [&](const Value& x) { return padded(mask_of(builder, x.shape()[axis]), 0); };
    both.shape[axis] = selection_where(choose(mask(first), mask(second)));
    both.first = padded(both.first, axis);
    both.second = padded(both.second, axis);
  }
  return both;
}

}  // namespace onnx2expr::graph
