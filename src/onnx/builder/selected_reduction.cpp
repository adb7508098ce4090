#include <algorithm>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/selected.hpp"

namespace onnx2expr::graph::selected {

Value reduce(const Value& x, Aggregator aggregator, const Integers& axes) {
  Shape shape = x.shape();
  for (const std::int64_t axis : axes) shape[x.axis(axis)] = 1;
  const Value terms = slots_of(filled(x, axes, identity_of(aggregator, x.type())));
  return with_shape(graph::reduce(terms, aggregator, axes, kKeepAxes), shape);
}

Values top_k(const Value& x, Aggregator extreme, int axis, std::int64_t count) {
  Builder& builder = x.builder();
  Shape shape = x.shape();
  shape[axis] = count;
  const bool nan_is_worst = extreme == Aggregator::Min && is_floating(x.type());
  const auto best_of = [&](const Value& rows, std::size_t output) {
    const Value slots = slots_of(filled(rows, {axis}, nan_is_worst ? kNan : identity_of(extreme, x.type())));
    return with_shape(graph::top_k(slots, extreme, axis, count)[output], shape);
  };
  if (!is_selection(x, axis)) return {best_of(x, 0), best_of(x, 1)};
  // With the rows in front, a slot is a position, and the filler loses each tie.
  const Value slots = builder.iota(slot_count(builder, x.shape()[axis]));
  const Value is_in_front = slots < size_as_value(builder, x.shape()[axis]);
  const Value packed = conformed(x, axis, selection_where(is_in_front, true));
  // Of doubles, infinity ties with NaN.
  return {best_of(nan_is_worst && x.type() == ElementType::Double ? packed : x, 0), best_of(packed, 1)};
}

Value contract(std::vector<Factor> factors, const Integers& output, const Shape& shape) {
  const std::vector<Factor> given = factors;
  for (auto& [value, labels] : factors) {
    // Each factor is masked, since a slot without a row may hold a NaN.
    Shape full = value.shape();
    Integers summed;
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (std::ranges::contains(output, labels[axis])) continue;
      summed.push_back(axis);
      for (const Factor& other : given) {
        const auto same = std::ranges::find(other.labels, labels[axis]) - other.labels.begin();
        if (same < other.value.rank() && is_selection(other.value, same))
          full[axis] = other.value.shape()[same];
      }
    }
    value = slots_of(filled(broadcast_to(value, full), summed, 0));
  }
  return with_shape(graph::contract(factors, output), shape);
}

}  // namespace onnx2expr::graph::selected
