#pragma once

#include <functional>

#include "onnx/builder/builder.hpp"

/// Data movement that is known at compile time. An axis may count from the end.
namespace onnx2expr::graph {

/// The result's cell at each address is x's cell at `source(address)`, which must be in range.
Value remap(const Value& x, Shape shape, const std::function<Indices(const Indices&)>& source);

/// One size may be -1.
Value reshape(const Value& x, Shape shape);
/// To a matrix, whose rows are the axes before `axis`.
Value flatten(const Value& x, std::int64_t axis);
Value squeeze(const Value& x, const Integers& axes);
/// The axes are positions in the result.
Value unsqueeze(const Value& x, const Integers& axes);
/// A vector as a tensor of this rank that lies along one axis, ready to broadcast.
Value along(const Value& vector, std::int64_t axis, int rank);

Value transpose(const Value& x, const Integers& permutation);
Value swap_axes(const Value& x, std::int64_t first, std::int64_t second);
Value move_axis(const Value& x, std::int64_t from, std::int64_t to);

/// NumPy's rule; throws if the shapes do not fit.
Shape broadcast_shape(const Shape& left, const Shape& right);
Value broadcast_to(const Value& x, const Shape& shape);
Value tile(const Value& x, const Integers& repeats);

/// `count` cells along one axis.
struct Stride {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};
/// One stride for each axis.
Value slice(const Value& x, const std::vector<Stride>& strides);
/// As ONNX's Slice: bounds may count from the end, and are clamped.
Stride stride_between(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step = 1);
Value slice(const Value& x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step = 1);
/// The slice at one position, which may count from the end, without that axis.
Value take(const Value& x, std::int64_t axis, std::int64_t position);
Value flip(const Value& x, std::int64_t axis);
Values split(const Value& x, std::int64_t axis, const Integers& sizes);

Value concat(const Values& parts, std::int64_t axis);
Value stack(const Values& parts, std::int64_t axis);

enum class Border : std::uint8_t { Edge, Reflect, Wrap };
/// One amount before and after each axis; a negative one cuts. `fill` has one cell.
Value pad(const Value& x, const Integers& before, const Integers& after, const Operand& fill = 0.0);
Value pad(const Value& x, const Integers& before, const Integers& after, Border border);
Value pad_axis(const Value& x, std::int64_t axis, std::int64_t before, std::int64_t after, double fill = 0);
/// Moves the cells toward the end of an axis, and fills the gap.
Value delay(const Value& x, std::int64_t axis, std::int64_t steps, double fill);

/// Every whole window over the last `kernel.size()` axes, as [leading axes..., positions..., kernel...].
Value windows(const Value& x, const Integers& kernel, const Integers& strides, const Integers& dilations);

}  // namespace onnx2expr::graph
