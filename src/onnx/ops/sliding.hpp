#pragma once

#include "onnx/ops/family.hpp"

/// Kernels that slide over the spatial axes of [batch, channel, spatial...] tensors.
namespace onnx2expr::ops {

/// Each list has one entry for each spatial axis.
struct Window {
  Shape kernel;
  Integers strides;
  Integers dilations;
  Integers before;
  Integers after;
  /// The number of windows. Under `ceil_mode`, the last may reach past the padding.
  Shape positions;

  int rank() const { return static_cast<int>(kernel.size()); }
  /// From the kernel's first cell to its last.
  std::int64_t extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// From the first cell of `count` windows to the last.
  std::int64_t reach(int axis, std::int64_t count) const {
    return (count - 1) * strides[axis] + extent(axis);
  }
};

/// The attribute `name`, checked to have `count` entries of `lowest` or more; `lowest` if it is missing.
Integers window_attribute(const Context& op, std::string_view name, int count, std::int64_t lowest);
/// For an image of these spatial sizes, from strides, dilations and pads alone: it has no positions yet.
Window read_window(const Context& op, Shape kernel, const Shape& image);
/// Also follows auto_pad and ceil_mode.
Window place_window(const Context& op, Shape kernel, const Shape& image);
/// The part of a total padding that auto_pad puts in front.
std::int64_t padding_before(const Context& op, std::int64_t total);
/// Whether auto_pad is SAME_UPPER or SAME_LOWER.
bool pads_to_same_size(const Context& op);

/// Over the last axes, as [leading axes..., positions..., kernel...].
Value patches(const Value& x, const Window& window, double fill = 0);
/// The reverse: adds up [batch, channel, kernel..., positions...] into [batch, channel, image...].
Value fold(const Value& columns, const Window& window, const Shape& image);

/// [batch, channel, kernel..., positions...] times [filters, channel / groups, kernel...], as one product.
Value apply_filters(const Value& columns, const Value& filters, const Window& window, std::int64_t groups);
/// ONNX's Conv without its bias, by the node's attributes.
Value convolve(const Context& op, const Value& x, const Value& filters);

}  // namespace onnx2expr::ops
