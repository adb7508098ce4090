#include "onnx/ops/sliding.hpp"

#include <algorithm>

#include "tensor/limits.hpp"

namespace onnx2expr::ops {
namespace {

/// The upper bound keeps the arithmetic on sizes from overflowing.
void check_entries(const Integers& entries, std::string_view name, std::int64_t lowest) {
  const bool fit = std::ranges::all_of(entries, [&](auto n) { return n >= lowest && n <= limits::kCells; });
  check(fit, "expected {} from {} to {}, found {}", name, lowest, limits::kCells, to_string(entries));
}

std::int64_t count_positions(const Window& window, int axis, std::int64_t size, bool rounds_up) {
  const std::int64_t stride = window.strides[axis];
  const std::int64_t padded = window.before[axis] + size + window.after[axis];
  const std::int64_t slack = padded - window.extent(axis) + (rounds_up ? stride - 1 : 0);
  check(slack >= 0,
        "expected a kernel that fits the {} padded cells of spatial axis {}, found one that spans {}", padded,
        axis, window.extent(axis));
  const std::int64_t last = slack / stride;
  const bool last_starts_past_the_input = last * stride >= window.before[axis] + size;
  return rounds_up && last_starts_past_the_input ? last : last + 1;
}

Value pad_spatial(const Value& x, const Integers& before, const Integers& after, double fill = 0) {
  const Integers leading(x.shape().size() - before.size(), 0);
  return pad(x, joined(leading, before), joined(leading, after), fill);
}

}  // namespace

Integers window_attribute(const Context& op, std::string_view name, int count, std::int64_t lowest) {
  if (op.integers(name).empty()) return Integers(count, lowest);  // NOLINT(modernize-return-braced-init-list)
  const Integers& entries = op.integers(name);
  check(std::ssize(entries) == count, "expected {} entries in {}, found {}", count, name, to_string(entries));
  check_entries(entries, name, lowest);
  return entries;
}

Window read_window(const Context& op, Shape kernel, const Shape& image) {
  check(kernel.size() == image.size(), "expected a kernel size for each of the spatial sizes {}, found {}",
        to_string(image), to_string(kernel));
  check_entries(image, "spatial sizes", 0);
  check_entries(kernel, "kernel sizes", 1);
  const int rank = static_cast<int>(kernel.size());
  const bool is_unpadded = op.string("auto_pad", "") == "VALID";
  const Integers pads = window_attribute(op, is_unpadded ? "" : "pads", 2 * rank, 0);
  return {.kernel = std::move(kernel),
          .strides = window_attribute(op, "strides", rank, 1),
          .dilations = window_attribute(op, "dilations", rank, 1),
          .before = {pads.begin(), pads.begin() + rank},
          .after = {pads.begin() + rank, pads.end()}};
}

bool pads_to_same_size(const Context& op) {
  const std::string mode = op.string("auto_pad", "");
  const bool is_same = mode == "SAME_UPPER" || mode == "SAME_LOWER";
  check(is_same || mode.empty() || mode == "NOTSET" || mode == "VALID",
        "expected auto_pad NOTSET, SAME_UPPER, SAME_LOWER or VALID, found '{}'", mode);
  return is_same;
}

std::int64_t padding_before(const Context& op, std::int64_t total) {
  return op.string("auto_pad", "") == "SAME_UPPER" ? total / 2 : total - total / 2;
}

Window place_window(const Context& op, Shape kernel, const Shape& image) {
  Window window = read_window(op, std::move(kernel), image);
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (pads_to_same_size(op)) {
      const std::int64_t count = (image[axis] + window.strides[axis] - 1) / window.strides[axis];
      const auto total = std::max<std::int64_t>(0, window.reach(axis, count) - image[axis]);
      window.before[axis] = padding_before(op, total);
      window.after[axis] = total - window.before[axis];
    }
    const bool rounds_up = op.flag("ceil_mode") && op.string("auto_pad", "") != "VALID";
    window.positions.push_back(count_positions(window, axis, image[axis], rounds_up));
  }
  return window;
}

Value patches(const Value& x, const Window& window, double fill) {
  Integers after(window.rank());
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t reach = window.reach(axis, window.positions[axis]);
    const std::int64_t needed = reach - window.before[axis] - x.size(axis - window.rank());
    after[axis] = std::max<std::int64_t>(0, needed);
  }
  return windows(pad_spatial(x, window.before, after, fill), window.kernel, window.strides, window.dilations);
}

Value fold(const Value& columns, const Window& window, const Shape& image) {
  const int rank = window.rank();
  // A kernel cell that no window puts on an image cell reads the zero after the last position.
  const Value padded = pad_spatial(columns, Integers(rank, 0), Integers(rank, 1));
  const Shape shape = joined(joined({columns.size(0), columns.size(1)}, window.kernel), image);
  const Value shares = remap(padded, shape, [&](Indices address) {
    for (int axis = 0; axis < rank; ++axis) {
      const auto stride = static_cast<double>(window.strides[axis]);
      const auto count = static_cast<double>(window.positions[axis]);
      Expr& cell = address[2 + rank + axis];
      const Expr start = cell - affine(address[2 + axis], window.dilations[axis], -window.before[axis]);
      const Expr is_window = logical_and(greater_equal(start, 0), equal(start % stride, 0));
      cell = choose(is_window, minimum(start / stride, count), count);
    }
    return address;
  });
  return sum(shares, axes_between(2, 2 + rank));
}

Value apply_filters(const Value& columns, const Value& filters, const Window& window, std::int64_t groups) {
  const std::int64_t batch = columns.size(0);
  const std::int64_t channels = divide_evenly(columns.size(1), groups, "group");
  const std::int64_t outputs = divide_evenly(filters.size(0), groups, "group");
  expect_shape(filters, "W", joined({filters.size(0), channels}, window.kernel));
  const std::int64_t depth = cell_count(joined({channels}, window.kernel));
  const Value product = matmul(reshape(filters, {groups, outputs, depth}),
                               reshape(columns, {batch, groups, depth, cell_count(window.positions)}));
  return reshape(product, joined({batch, filters.size(0)}, window.positions));
}

Value convolve(const Context& op, const Value& x, const Value& filters) {
  const Window window =
      place_window(op, op.integers("kernel_shape", spatial_shape(filters)), spatial_shape(x));
  const int rank = window.rank();
  const Integers kernel_first =
      joined(joined({0, 1}, axes_between(2 + rank, 2 + 2 * rank)), axes_between(2, 2 + rank));
  return apply_filters(transpose(patches(x, window), kernel_first), filters, window, op.integer("group", 1));
}

}  // namespace onnx2expr::ops
