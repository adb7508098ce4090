#include <algorithm>

#include "onnx/builder/interpolation.hpp"
#include "onnx/ops/family.hpp"
#include "onnx/ops/nn/activations.hpp"
#include "onnx/ops/sliding.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::ops {
namespace {

Value plus_channel_bias(const Value& y, const Value& bias) { return plus_optional(y, per_channel(bias, y)); }

Value lower_conv(Context& op) {
  return plus_channel_bias(convolve(op, op.input(0), op.input(1)), op.optional_input(2));
}

Value lower_fused_conv(Context& op) {
  Value y = plus_optional(lower_conv(op), op.optional_input(3));
  if (!op.has("activation")) return y;
  std::span<const float> parameters = op.floats("activation_params");
  Activation activation = activation_named(op.string("activation"));
  activation.take_parameter(0, parameters);
  activation.take_parameter(1, parameters);
  return activation(y);
}

/// The spatial sizes of ConvTranspose's result. Where they are given, the padding follows from them.
Shape fit_transposed_window(const Context& op, Window& window) {
  const Integers extra = window_attribute(op, "output_padding", window.rank(), 0);
  const Integers& given = op.integers("output_shape");
  check(given.empty() || std::ssize(given) == window.rank() || std::ssize(given) == window.rank() + 2,
        "expected {} sizes in output_shape, found {}", window.rank(), to_string(given));
  Shape image;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t count = window.positions[axis];
    const std::int64_t full = window.reach(axis, count) + extra[axis];
    if (given.empty() && !pads_to_same_size(op)) {
      image.push_back(full - window.before[axis] - window.after[axis]);
    } else {
      image.push_back(given.empty() ? count * window.strides[axis] : given.end()[axis - window.rank()]);
      window.before[axis] = padding_before(op, full - std::clamp<std::int64_t>(image.back(), 0, full));
    }
    check(image.back() > 0, "expected a positive output size on spatial axis {}, found {}", axis,
          image.back());
  }
  return image;
}

Value lower_conv_transpose(Context& op) {
  const Value x = op.input(0);
  const Value filters = expect_rank(op.input(1), "W", x.rank());
  Window window = read_window(op, op.integers("kernel_shape", spatial_shape(filters)), spatial_shape(x));
  expect_shape(filters, "W", joined({x.size(1), filters.size(1)}, window.kernel));
  window.positions = spatial_shape(x);
  const Shape image = fit_transposed_window(op, window);

  const std::int64_t groups = op.integer("group");
  const std::int64_t channels = divide_evenly(x.size(1), groups, "group");
  const Value product = matmul(swap_axes(reshape(filters, {groups, channels, -1}), 1, 2),
                               reshape(x, {x.size(0), groups, channels, cell_count(window.positions)}));
  const Shape columns =
      joined(joined({x.size(0), groups * filters.size(1)}, window.kernel), window.positions);
  return plus_channel_bias(fold(reshape(product, columns), window, image), op.optional_input(2));
}

Value lower_col2im(Context& op) {
  const Value x = expect_rank(op.input(0), "input", 3);
  const Shape image = op.input_integers(1);
  check(cell_count(image) > 0, "expected a positive image_shape, found {}", to_string(image));
  const Window window = place_window(op, op.input_integers(2), image);
  const std::int64_t channels = divide_evenly(x.size(1), cell_count(window.kernel), "the cells of a block");
  expect_shape(x, "input", {x.size(0), x.size(1), cell_count(window.positions)});
  return fold(reshape(x, joined(joined({x.size(0), channels}, window.kernel), window.positions)), window,
              image);
}

/// Where each of [kernel..., positions...] lies along one spatial axis, as a vector.
Value undeformed_coordinates(Builder& build, ElementType type, const Window& window, int axis) {
  const Value coordinates =
      build.generate(type, joined(window.kernel, window.positions), [&](const Indices& i) {
        return affine(i[axis], window.dilations[axis], 0) +
               affine(i[window.rank() + axis], window.strides[axis], -window.before[axis]);
      });
  return reshape(coordinates, {-1});
}

Value lower_deform_conv(Context& op) {
  const Value x = op.input(0);
  const Value filters = op.input(1);
  const Window window =
      place_window(op, op.integers("kernel_shape", spatial_shape(filters)), spatial_shape(x));
  const std::int64_t groups = op.integer("offset_group");
  const std::int64_t channels = divide_evenly(x.size(1), groups, "offset_group");
  const std::int64_t images = x.size(0) * groups;
  const std::int64_t cells = cell_count(window.kernel);
  expect_shape(op.input(2), "offset", joined({x.size(0), groups * cells * window.rank()}, window.positions));

  const Value offsets = reshape(op.input(2), {images, cells, window.rank(), -1});
  std::vector<Taps> taps;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Value shifts = flatten(take(offsets, 2, axis), 1);
    taps.push_back(linear_taps(shifts + undeformed_coordinates(op.build(), x.type(), window, axis)));
  }
  Value columns = sum(weighted_cells(reshape(x, joined({images, channels}, spatial_shape(x))), taps), {3});
  if (op.has_input(4)) columns = columns * reshape(op.input(4), {images, 1, columns.size(2)});
  columns = reshape(columns, joined(joined({x.size(0), x.size(1)}, window.kernel), window.positions));
  return plus_channel_bias(apply_filters(columns, filters, window, op.integer("group")),
                           op.optional_input(3));
}

Values lower_causal_conv(Context& op) {
  const Value x = expect_rank(op.input(0), "input", 3);
  const std::int64_t kernel = expect_rank(op.input(1), "weight", 3).size(2);
  const Value weights = expect_shape(op.input(1), "weight", {x.size(1), 1, kernel});
  const std::int64_t dilation = op.integer("dilation", 1);
  check(kernel >= 1 && dilation >= 1 && dilation <= limits::kCells,
        "expected a kernel with cells and a dilation from 1 to {}, found {} and {}", limits::kCells, kernel,
        dilation);
  const Shape kept{x.size(0), x.size(1), (kernel - 1) * dilation};
  const Value past =
      op.has_input(3) ? expect_shape(op.input(3), "past_state", kept) : op.build().full(x.type(), kept, 0);
  if (x.empty()) return {x, past};
  const Value history = concat({past, x}, 2);
  const Value y = plus_channel_bias(sum(windows(history, {kernel}, {1}, {dilation}) * weights, {-1}),
                                    op.optional_input(2));
  const bool is_linear = op.choice("activation", {"none", "silu", "swish"}) == "none";
  return {is_linear ? y : y * sigmoid(y), slice(history, 2, x.size(2), history.size(2))};
}

}  // namespace

void register_convolution(Registry& registry) {
  registry.add("Conv", lower_conv);
  registry.add("ConvTranspose", lower_conv_transpose);
  registry.add("Col2Im", lower_col2im);
  registry.add("DeformConv", lower_deform_conv);
  registry.add("CausalConvWithState", lower_causal_conv);
  registry.add("com.microsoft.FusedConv", lower_fused_conv);
}

}  // namespace onnx2expr::ops
