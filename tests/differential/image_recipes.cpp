#include <algorithm>

#include "differential/recipes.hpp"
#include "onnx/ops/family.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using ops::joined;

void convolution(Draft& node) {
  const Tensor x = node.operand({Float}, 3, 5);
  const std::int64_t groups = node.integer("group", node.chance(40) ? x.shape()[1] : 1);
  const std::int64_t filters = groups * node.between(1, 2);
  node.like(Float, joined({filters, x.shape()[1] / groups}, draw_window(node, x, true)));
  if (node.optional()) node.like(Float, {filters});
  if (node.op() == "Conv") return;
  const std::string activation = node.word("activation", {"Relu", "Tanh", "LeakyRelu", "Clip"});
  if (activation == "LeakyRelu") node.attribute("activation_params", "[0.25]");
  if (activation == "Clip") node.attribute("activation_params", "[-1.0, 2.0]");
}

void transposed_convolution(Draft& node) {
  const Tensor x = node.operand({Float}, 3, 4);
  const int rank = x.rank() - 2;
  const std::int64_t groups = node.integer("group", node.chance(40) ? x.shape()[1] : 1);
  const std::int64_t filters = node.between(1, 2);
  node.like(Float, joined({x.shape()[1], filters}, node.list(rank, 2, 3)));
  if (node.optional()) node.like(Float, {groups * filters});
  node.integers("dilations", node.list(rank, 1, 2));
  const Integers strides = node.integers("strides", node.list(rank, 1, 2));
  if (node.chance(25)) {
    node.word("auto_pad", {"SAME_UPPER", "SAME_LOWER", "VALID"});
  } else if (node.chance(25)) {
    node.integers("output_shape", Shape(x.shape().begin() + 2, x.shape().end()));
  } else {
    node.integers("pads", node.list(std::int64_t{2} * rank, 0, 1));
    node.integers("output_padding", Integers(rank, std::ranges::min(strides) - 1));
  }
}

void col2im(Draft& node) {
  const Shape image = node.list(2, 3, 5);
  const Shape block = node.list(2, 1, 2);
  const Integers strides = node.integers("strides", node.list(2, 1, 2));
  const Integers dilations = node.integers("dilations", node.list(2, 1, 2));
  const Integers pads = node.integers("pads", node.list(4, 0, 1));
  std::int64_t count = 1;
  for (int axis = 0; axis < 2; ++axis) {
    count *= (image[axis] + pads[axis] + pads[axis + 2] - dilations[axis] * (block[axis] - 1) - 1) /
                 strides[axis] +
             1;
  }
  node.like(Float, {node.between(1, 2), 2 * cell_count(block), count});
  node.fixed(image);
  node.fixed(block);
}

void pooling(Draft& node) {
  const bool is_max = node.op() == "MaxPool";
  const bool is_average = node.op() == "AveragePool";
  const Tensor x = node.operand(is_max ? Types{Float, Float, Double, Int8, UInt8} : Types{Float}, 3, 5);
  const int dilates_since = is_max ? 10 : is_average ? 19 : 18;
  const bool may_round_up = node.opset() >= (is_max || is_average ? 10 : 18);
  node.integers("kernel_shape", draw_window(node, x, node.opset() >= dilates_since, may_round_up));
  if (is_average) node.flag("count_include_pad");
  if (!is_max && !is_average) node.integer("p", node.between(1, 3));
}

void max_pool_indices(Draft& node) {
  node.integers("kernel_shape", draw_window(node, node.operand({Float}, 3, 5), node.opset() >= 10));
  node.flag("storage_order");
  node.outputs(2);
}

void unpool(Draft& node) {
  const Tensor x = node.operand({Float}, 3, 4);
  const Integers twos(x.rank() - 2, 2);
  Integers offsets = node.permutation(x.size() * cell_count(twos));
  offsets.resize(x.size());
  node.given(Tensor::from_int64s(Int64, x.shape(), offsets));
  node.integers("kernel_shape", twos);
  node.integers("strides", twos);
}

/// ONNX Runtime copies a tensor whose shape stays, whatever the scales, so those give whole sizes here.
void resize(Draft& node) {
  const Shape shape = node.operand({Float}, 4, 4).shape();
  const bool has_modes = node.opset() >= 11;
  const std::string mode = node.word("mode", {"nearest", "linear", has_modes ? "cubic" : "linear"});
  std::vector<double> scales{1, 1};
  for (const int axis : {2, 3}) {
    scales.push_back(shape[axis] % 2 == 0 ? node.one_of({node.op() == "Resize" ? 0.5 : 2, 1.5, 2.0})
                                          : node.one_of({2, 3}));
  }
  if (node.opset() < 9)
    return node.attribute("scales", text("[1.0, 1.0, {:.1f}, {:.1f}]", scales[2], scales[3]));
  if (!has_modes) {
    node.fixed(Tensor::from_doubles(Float, {4}, scales));
    return;
  }
  node.word("coordinate_transformation_mode",
            {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"});
  if (mode == "nearest")
    node.word("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode == "cubic") node.flag("exclude_outside");
  if (mode == "cubic") node.number("cubic_coeff_a", {-0.5});
  if (mode != "nearest" && node.opset() >= 18) node.flag("antialias");
  node.fixed(Tensor());
  const bool has_sizes = node.chance(50);
  node.fixed(has_sizes ? Tensor() : Tensor::from_doubles(Float, {4}, scales));
  if (has_sizes) node.fixed(joined({shape[0], shape[1]}, node.list(2, 1, 7)));
}

void grid_sample(Draft& node) {
  const bool is_renamed = node.opset() >= 20;
  const std::string mode =
      node.word("mode", {"nearest", is_renamed ? "linear" : "bilinear", is_renamed ? "cubic" : "bicubic"});
  const std::int64_t rank = is_renamed && mode != "cubic" ? node.between(2, 3) : 2;
  const Tensor x = node.like(Float, joined(node.list(2, 1, 2), node.list(rank, 2, 4)));
  node.ranged(Float, joined(joined({x.shape()[0]}, node.list(rank, 1, 3)), {rank}), -2.5, 2.5);
  node.word("padding_mode", {"zeros", "border", "reflection"});
  node.flag("align_corners");
}

void affine_grid(Draft& node) {
  const std::int64_t rank = node.between(2, 3);
  const Tensor theta = node.like(Float, {node.between(1, 2), rank, rank + 1});
  node.fixed(joined({theta.shape()[0], 1}, node.list(rank, 2, 4)));
  node.flag("align_corners");
}

/// Each row is x1, y1, x2, y2, after the image's position if `has_owner`.
Tensor boxes(Draft& node, std::int64_t count, bool has_owner) {
  std::vector<double> cells;
  for (std::int64_t i = 0; i < count; ++i) {
    if (has_owner) cells.push_back(0);
    for (const int low : {-100, -100, 200, 200})
      cells.push_back(static_cast<double>(node.between(low, low + 300)) / 101);
  }
  return Tensor::from_doubles(Float, {count, has_owner ? 5 : 4}, cells);
}

void roi_align(Draft& node) {
  const Tensor x = node.operand({Float}, 4, 4);
  const Tensor regions = boxes(node, node.between(1, 3), false);
  if (node.integer("sampling_ratio", node.between(0, 2)) == 0) {
    node.fixed(regions);
  } else {
    node.given(regions);
  }
  node.ranged(Int64, {regions.shape()[0]}, 0, static_cast<double>(x.shape()[0] - 1));
  node.integer("output_height", node.between(1, 3));
  node.integer("output_width", node.between(1, 3));
  node.word("mode", {"avg", "max"});
  node.number("spatial_scale", {0.5, 1});
  if (node.opset() >= 16) node.word("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
}

void fourier(Draft& node) {
  const Shape shape = joined(node.list(3, 2, 6), {node.between(1, 2)});
  node.like(node.one_of({Float, Double}), shape);
  if (node.optional()) node.fixed(int64_scalar(node.between(2, 8)));
  if (node.opset() < 20) {
    node.integer("axis", node.between(1, 2));
  } else {
    node.fixed(int64_scalar(node.one_of({1, 2, -2})));
  }
  if (!node.flag("inverse") && shape.back() == 1) node.flag("onesided");
}

void short_time_fourier(Draft& node) {
  node.like(Float, {node.between(1, 2), 12, 1});
  const std::int64_t length = node.between(2, 6);
  node.fixed(int64_scalar(node.between(1, 4)));
  if (node.optional()) node.like(Float, {length});
  node.fixed(int64_scalar(length));
  node.flag("onesided");
}

void mel_weights(Draft& node) {
  node.fixed(int64_scalar(node.between(2, 8)));
  node.fixed(int64_scalar(node.between(8, 32)));
  node.ranged(Int64, {}, 8000, 16000);
  node.ranged(Float, {}, 0, 300);
  node.ranged(Float, {}, 2000, 3900);
}

}  // namespace

Shape draw_window(Draft& node, const Tensor& x, bool may_dilate, bool may_round_up) {
  const bool is_automatic = node.chance(25);
  Shape kernel;
  Integers strides;
  Integers dilations;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    // With auto_pad, ONNX Runtime ignores dilations, and pads by a negative amount if strides skip cells.
    dilations.push_back(may_dilate && !is_automatic && size > 2 ? node.between(1, 2) : 1);
    kernel.push_back(node.between(1, std::min<std::int64_t>(3, (size - 1) / dilations.back() + 1)));
    strides.push_back(node.between(1, is_automatic ? kernel.back() : 3));
  }
  node.integers("strides", strides);
  if (may_dilate) node.integers("dilations", dilations);
  // With auto_pad VALID, ONNX Runtime rounds up too, against the specification.
  if (may_round_up && !is_automatic) node.flag("ceil_mode");
  if (is_automatic) {
    node.word("auto_pad", {"SAME_UPPER", "SAME_LOWER", "VALID"});
  } else if (node.chance(70)) {
    Integers pads = joined(kernel, kernel);
    for (std::int64_t& pad : pads) pad = node.between(0, pad - 1);
    node.integers("pads", pads);
  }
  return kernel;
}

void add_image_recipes(Recipes& recipes) {
  recipes.add("Conv", kExact | kNans, convolution);
  recipes.add("com.microsoft.FusedConv", kSmooth, convolution);
  recipes.add("ConvTranspose", kExact, transposed_convolution);
  recipes.add("Col2Im", kExact | kSpecials, col2im, 18);
  recipes.add("MaxPool", kExact, pooling);
  recipes.add("MaxPool", kJumps | kExact, max_pool_indices, 8);
  recipes.add("AveragePool LpPool", kSmooth, pooling);
  recipes.add("GlobalMaxPool GlobalAveragePool GlobalLpPool", kSmooth,
              [](Draft& node) { node.operand({Float}, 3, 5); });
  recipes.add("MaxUnpool", kExact | kSpecials, unpool, 9);
  recipes.add("Resize", kSmooth, resize, 10);
  recipes.add("Upsample", kSmooth, resize);
  recipes.add("GridSample", kSmooth, grid_sample, 16);
  recipes.add("AffineGrid", kSmooth, affine_grid, 20);
  recipes.add("RoiAlign", kSmooth, roi_align, 10);
  recipes.add("MaxRoiPool", kExact, [](Draft& node) {
    node.operand({Float}, 4, 4);
    node.given(boxes(node, 2, true));
    node.integers("pooled_shape", node.list(2, 1, 3));
    node.number("spatial_scale", {0.5, 1});
  });
  recipes.add("DFT", kSmooth, fourier, 17);
  recipes.add("STFT", kSmooth, short_time_fourier, 17);
  recipes.add("MelWeightMatrix", kSmooth, mel_weights, 17);
  recipes.add(
      "HannWindow HammingWindow BlackmanWindow", kSmooth,
      [](Draft& node) {
        node.fixed(int64_scalar(node.between(2, 9)));
        node.flag("periodic");
      },
      17);
}

}  // namespace onnx2expr::testing
