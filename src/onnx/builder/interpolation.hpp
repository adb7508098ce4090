#pragma once

#include "onnx/builder/value.hpp"

/// Reading a tensor between its cells.
namespace onnx2expr::graph {

/// The cells along one axis that each coordinate reads, and their shares. Both have the coordinates' shape
/// and floating type, and then an axis of taps. A position is whole, and may lie outside the axis.
struct Taps {
  Value positions;
  Value weights;
};

Taps nearest_taps(const Value& coordinates);
/// A `stretch` above 1 widens the filter, whose weights then no longer add up to 1.
Taps linear_taps(const Value& coordinates, double stretch = 1);
Taps cubic_taps(const Value& coordinates, double coefficient = -0.75, double stretch = 1);

/// The cells of [batch, channel, spatial...] times their weights, as [batch, channel, point, tap]. There are
/// taps of shape [batch, point, tap] for each spatial axis. Outside the tensor, cells are zero.
Value weighted_cells(const Value& x, const std::vector<Taps>& taps);

/// False for NaN.
Value outside(const Value& coordinates, double low, double high);
/// Whole floating numbers as Int64 indices in [0, size).
Value clamped_indices(const Value& positions, std::int64_t size);

}  // namespace onnx2expr::graph
