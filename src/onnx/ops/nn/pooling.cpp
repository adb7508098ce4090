#include <algorithm>

#include "onnx/ops/family.hpp"
#include "onnx/ops/sliding.hpp"

namespace onnx2expr::ops {
namespace {

Window pooling_window(const Context& op) {
  return place_window(op, op.integers("kernel_shape"), spatial_shape(op.input(0)));
}

Integers kernel_axes(const Window& window) { return axes_between(-window.rank(), 0); }

/// Each cell's offset in x. In column-major order, the first spatial axis runs fastest.
Value cell_offsets(const Value& x, bool is_column_major) {
  const Value offsets = x.builder().iota(x.size());
  if (!is_column_major) return reshape(offsets, x.shape());
  Shape shape = x.shape();
  Integers axes = all_axes(x);
  std::reverse(shape.begin() + 2, shape.end());
  std::reverse(axes.begin() + 2, axes.end());
  return transpose(reshape(offsets, shape), axes);
}

Value offsets_of_largest(const Context& op, const Value& x, const Window& window) {
  const Shape rows = joined(joined({x.size(0), x.size(1)}, window.positions), {cell_count(window.kernel)});
  // As floats, the lowest integers still beat the padding.
  const Value cells = patches(is_floating(x.type()) ? x : cast(x, ElementType::Float), window, -kInfinity);
  const Value offsets = patches(cell_offsets(x, op.flag("storage_order")), window);
  const Value largest = unsqueeze(argmax(reshape(cells, rows), -1), {-1});
  return squeeze(gather_elements(reshape(offsets, rows), largest, -1), {-1});
}

Values lower_max_pool(Context& op) {
  const Value x = op.input(0);
  const Window window = pooling_window(op);
  const Value largest =
      reduce(patches(x, window, Range::of(x.type()).low), Aggregator::Max, kernel_axes(window));
  return {largest, op.has_output(1) ? offsets_of_largest(op, x, window) : Value()};
}

/// The number of cells that each window averages, as [positions...].
Value cells_in_windows(const Context& op, Window window) {
  const Value x = op.input(0);
  const Value inside = op.build().full(x.type(), spatial_shape(x), 1);
  const Value padded = pad(inside, window.before, window.after, op.flag("count_include_pad") ? 1 : 0);
  std::ranges::fill(window.before, 0);
  return sum(patches(padded, window), kernel_axes(window));
}

Value lower_average_pool(Context& op) {
  const Window window = pooling_window(op);
  const Value cells = patches(op.input(0), window);
  const Integers none(window.rank(), 0);
  const bool padding_counts = op.flag("count_include_pad") || (window.before == none && window.after == none);
  if (padding_counts && !op.flag("ceil_mode")) return mean(cells, kernel_axes(window));
  return sum(cells, kernel_axes(window)) / cells_in_windows(op, window);
}

/// A float in opset 1, and an integer since.
double norm_order(const Context& op) {
  return op.opset() == 1 ? op.number("p") : static_cast<double>(op.integer("p"));
}

Value lower_lp_pool(Context& op) {
  const Window window = pooling_window(op);
  return p_norm(patches(op.input(0), window), norm_order(op), kernel_axes(window));
}

template <Aggregator kAggregator>
Value lower_global_pool(Context& op) {
  return reduce(op.input(0), kAggregator, spatial_axes(op.input(0)), kKeepAxes);
}

Value lower_global_lp_pool(Context& op) {
  return p_norm(op.input(0), norm_order(op), spatial_axes(op.input(0)), kKeepAxes);
}

Value lower_max_unpool(Context& op) {
  const Value x = op.input(0);
  const Window window = read_window(op, op.integers("kernel_shape"), spatial_shape(x));
  Shape shape = x.shape();
  for (int axis = 0; axis < window.rank(); ++axis) {
    std::int64_t& size = shape[2 + axis];
    size = window.reach(axis, size) - window.before[axis] - window.after[axis];
  }
  if (op.has_input(2)) shape = op.input_integers(2);
  check(std::ssize(shape) == x.rank() && std::ranges::min(shape) >= 0,
        "expected {} sizes for the output, found {}", x.rank(), to_string(shape));
  const Value offsets = reshape(expect_shape(op.input(1), "I", x.shape()), {-1});
  const Value zeros = op.build().full(x.type(), {cell_count(shape)}, 0);
  op.build().require(offsets, 0, static_cast<double>(zeros.size() - 1));
  return reshape(scatter_elements(zeros, offsets, reshape(x, {-1}), 0), shape);
}

}  // namespace

void register_pooling(Registry& registry) {
  registry.add("MaxPool", lower_max_pool);
  registry.add("AveragePool", lower_average_pool);
  registry.add("LpPool", lower_lp_pool);
  registry.add("GlobalMaxPool", lower_global_pool<Aggregator::Max>);
  registry.add("GlobalAveragePool", lower_global_pool<Aggregator::Avg>);
  registry.add("GlobalLpPool", lower_global_lp_pool);
  registry.add("MaxUnpool", lower_max_unpool);
}

}  // namespace onnx2expr::ops
