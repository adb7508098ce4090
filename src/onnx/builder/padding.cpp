#include <algorithm>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/scalar.hpp"

namespace onnx2expr::graph {
namespace {

Value cut_negative_pads(const Value& x, const Integers& before, const Integers& after) {
  check(std::ssize(before) == x.rank() && std::ssize(after) == x.rank(),
        "expected 2 pads for each of {} axes, but found {}", x.rank(), before.size() + after.size());
  std::vector<Stride> strides;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t size = x.size(axis);
    const std::int64_t start = -std::clamp<std::int64_t>(before[axis], -size, 0);
    check(checked_sum(checked_sum(size, before[axis]), after[axis]) >= 0,
          "the pads {} and {} cut more than the {} cells of axis {}", before[axis], after[axis], size, axis);
    strides.push_back(
        {start, std::max<std::int64_t>(size - start + std::min<std::int64_t>(after[axis], 0), 0)});
  }
  return slice(x, strides);
}

Expr border_index(Expr index, std::int64_t before, std::int64_t size, Border border) {
  if (size == 1) return index.pool().number(0);
  const auto last = static_cast<double>(size - 1);
  if (border == Border::Edge) return minimum(maximum(affine(index, 1, -before), 0), last);
  const std::int64_t period = border == Border::Wrap ? size : 2 * (size - 1);
  const Expr phase = affine(index, 1, (period - (before % period)) % period) % static_cast<double>(period);
  return border == Border::Wrap ? phase : last - abs(phase - last);
}

}  // namespace

Value pad(const Value& x, const Integers& before, const Integers& after, const Operand& fill) {
  const Value cell = fill.value ? reshape(fill.value, {}) : x.builder().scalar(x.type(), fill.number);
  Value result = cut_negative_pads(x, before, after);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t added = x.size(axis) + before[axis] + after[axis] - result.size(axis);
    const std::int64_t in_front = std::clamp<std::int64_t>(before[axis], 0, added);
    const auto border = [&](std::int64_t size) {
      Shape shape = result.shape();
      shape[axis] = size;
      return broadcast_to(cell, shape);
    };
    if (added > 0) result = concat({border(in_front), result, border(added - in_front)}, axis);
  }
  return result;
}

Value pad(const Value& x, const Integers& before, const Integers& after, Border border) {
  Value core = cut_negative_pads(x, before, after);
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape.push_back(x.size(axis) + before[axis] + after[axis]);
  if (shape == core.shape()) return core;
  check(!core.empty() || cell_count(shape) == 0, "cannot repeat the border of a tensor with no cells");
  return remap(core, shape, [&](Indices index) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (shape[axis] != core.size(axis)) {
        index[axis] =
            border_index(index[axis], std::max<std::int64_t>(before[axis], 0), core.size(axis), border);
      }
    }
    return index;
  });
}

Value pad_axis(const Value& x, std::int64_t axis, std::int64_t before, std::int64_t after, double fill) {
  const auto on_axis = [&](std::int64_t amount) {
    Integers amounts(x.rank(), 0);
    amounts[x.axis(axis)] = amount;
    return amounts;
  };
  return pad(x, on_axis(before), on_axis(after), fill);
}

Value delay(const Value& x, std::int64_t axis, std::int64_t steps, double fill) {
  return pad_axis(x, axis, steps, -steps, fill);
}

Value windows(const Value& x, const Integers& kernel, const Integers& strides, const Integers& dilations) {
  const int count = static_cast<int>(kernel.size());
  const int first = x.rank() - count;
  check(first >= 0 && strides.size() == kernel.size() && dilations.size() == kernel.size(),
        "the kernel {}, strides {} and dilations {} do not fit the shape {}", to_string(kernel),
        to_string(strides), to_string(dilations), to_string(x.shape()));
  Shape shape = x.shape();
  for (int axis = 0; axis < count; ++axis) {
    check(kernel[axis] > 0 && strides[axis] > 0 && dilations[axis] > 0,
          "kernel sizes, strides and dilations must be positive");
    const std::int64_t slack = x.size(first + axis) - 1 - cell_count({kernel[axis] - 1, dilations[axis]});
    shape[first + axis] = slack < 0 ? 0 : (slack / strides[axis]) + 1;
    shape.push_back(kernel[axis]);
  }
  return remap(x, shape, [&](const Indices& index) {
    Indices address(index.begin(), index.begin() + x.rank());
    for (int axis = 0; axis < count; ++axis) {
      const Expr start = affine(index[first + axis], strides[axis], 0);
      const Expr offset = affine(index[x.rank() + axis], dilations[axis], 0);
      address[first + axis] = offset.is_number(0) ? start : start.is_number(0) ? offset : start + offset;
    }
    return address;
  });
}

}  // namespace onnx2expr::graph
