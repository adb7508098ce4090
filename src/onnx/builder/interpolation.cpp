#include "onnx/builder/interpolation.hpp"

#include <cmath>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/indexing.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/scalar.hpp"

namespace onnx2expr::graph {
namespace {

/// `filter` gives a weight for each distance, and zero from `radius` on.
Taps taps_around(const Value& coordinates, double radius, double stretch, const UnaryBody& filter) {
  const double reach = std::ceil(radius * stretch);
  const Value offsets =
      cast(coordinates.builder().iota(2 * static_cast<std::int64_t>(reach)), coordinates.type());
  const Value centers = unsqueeze(coordinates, {-1});
  const Value steps = offsets + (1 - reach);
  // Far outside the image, a step no longer changes a position, so the distances come from the steps.
  return {floor(centers) + steps, map(abs(steps - (centers - floor(centers))) / stretch, filter)};
}

/// Each tap of `left` with each of `right`, as one axis.
Value each_pair(const Value& left, const Value& right, Value (*combine)(const Operand&, const Operand&)) {
  const Value pairs = combine(unsqueeze(left, {3}), unsqueeze(right, {2}));
  return reshape(pairs, {pairs.size(0), pairs.size(1), pairs.size(2) * pairs.size(3)});
}

}  // namespace

Taps nearest_taps(const Value& coordinates) {
  const Value positions = unsqueeze(round(coordinates), {-1});
  return {positions, coordinates.builder().full(coordinates.type(), positions.shape(), 1)};
}

Taps linear_taps(const Value& coordinates, double stretch) {
  return taps_around(coordinates, 1, stretch, [](Expr distance) { return maximum(1 - distance, 0); });
}

Taps cubic_taps(const Value& coordinates, double coefficient, double stretch) {
  return taps_around(coordinates, 2, stretch, [&](Expr distance) {
    const Expr inner = (distance * (coefficient + 2) - (coefficient + 3)) * distance * distance + 1;
    const Expr outer = (((distance - 5) * distance + 8) * distance - 4) * coefficient;
    return choose(greater_equal(distance, 2), 0, choose(greater(distance, 1), outer, inner));
  });
}

Value outside(const Value& coordinates, double low, double high) {
  const Value is_below = coordinates < low;
  return logical_or(is_below, coordinates > high);
}

Value clamped_indices(const Value& positions, std::int64_t size) {
  const auto last = static_cast<double>(size - 1);
  return map(
      positions, ElementType::Int64, [&](Expr p) { return choose(greater(p, 0), minimum(p, last), 0); },
      Range::between(0, last));
}

Value weighted_cells(const Value& x, const std::vector<Taps>& taps) {
  // A border of zeros takes every position that is outside.
  Integers border(x.rank(), 1);
  border[0] = border[1] = 0;
  const Value bordered = pad(x, border, border);

  Value offsets;
  Value weights;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Taps& next = taps[axis - 2];
    const Value indices = clamped_indices(next.positions + 1, bordered.size(axis));
    const auto size = static_cast<double>(bordered.size(axis));
    offsets = offsets ? each_pair(offsets * size, indices, operator+) : indices;
    weights = weights ? each_pair(weights, next.weights, operator*) : next.weights;
  }
  const Shape result{x.size(0), x.size(1), offsets.size(1), offsets.size(2)};
  const Shape rows{x.size(0), x.size(1), -1};
  const Value addresses = reshape(broadcast_to(unsqueeze(offsets, {1}), result), rows);
  const Value cells = gather_elements(reshape(bordered, rows), addresses, 2);
  return reshape(cells, result) * unsqueeze(weights, {1});
}

}  // namespace onnx2expr::graph
