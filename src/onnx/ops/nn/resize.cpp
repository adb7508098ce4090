#include <algorithm>
#include <cmath>

#include "onnx/builder/interpolation.hpp"
#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

/// Scales and coordinates are floats, as in ONNX Runtime: which cell is nearest can hang on their last bit.
struct ResizedAxis {
  int axis = 0;
  std::int64_t old_size = 0;
  float scale = 1;
  /// The size before it is cut to a whole number.
  float length = 0;
  /// The start and the end of the region to read, for tf_crop_and_resize.
  Values region;

  std::int64_t size() const { return static_cast<std::int64_t>(length); }
};

bool has_cells(const Context& op, int position) {
  return op.has_input(position) && !op.input(position).empty();
}

/// Upsample, and Resize at opset 10, have no attribute for it.
std::string_view transformation(const Context& op) {
  return op.choice("coordinate_transformation_mode",
                   {"asymmetric", "align_corners", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                    "tf_crop_and_resize", "tf_half_pixel_for_nn"});
}

std::vector<double> given_scales(const Context& op) {
  if (op.has("height_scale")) return {1, 1, op.number("height_scale"), op.number("width_scale")};
  if (op.has("scales")) return {op.floats("scales").begin(), op.floats("scales").end()};
  return op.input(op.has("coordinate_transformation_mode") ? 2 : 1).constant().to_doubles();
}

void apply_scales(const std::vector<double>& scales, std::vector<ResizedAxis>& axes) {
  check(scales.size() == axes.size(), "expected {} scales, found {}", axes.size(), scales.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    check(scales[i] > 0, "expected positive scales, found {}", scales[i]);
    axes[i].scale = static_cast<float>(scales[i]);
    axes[i].length = axes[i].scale * static_cast<float>(axes[i].old_size);
  }
}

void apply_sizes(const Integers& sizes, std::string_view policy, std::vector<ResizedAxis>& axes) {
  check(sizes.size() == axes.size(), "expected {} sizes, found {}", axes.size(), to_string(sizes));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i].length = static_cast<float>(sizes[i]);
    axes[i].scale = axes[i].length / static_cast<float>(axes[i].old_size);
  }
  if (policy == "stretch") return;
  const auto [smallest, largest] = std::ranges::minmax_element(axes, {}, &ResizedAxis::scale);
  const float scale = policy == "not_larger" ? smallest->scale : largest->scale;
  for (ResizedAxis& axis : axes) {
    axis.scale = scale;
    axis.length = std::round(scale * static_cast<float>(axis.old_size));
  }
}

std::vector<ResizedAxis> resized_axes(const Context& op, const Value& x) {
  std::vector<ResizedAxis> axes;
  for (const std::int64_t axis : normalize_axes(op.integers("axes", all_axes(x)), x.rank())) {
    axes.push_back({static_cast<int>(axis), x.size(axis)});
  }
  if (has_cells(op, 3)) {
    check(!has_cells(op, 2), "expected either scales or sizes, found both");
    apply_sizes(op.input_integers(3),
                op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}), axes);
  } else {
    apply_scales(given_scales(op), axes);
  }
  if (transformation(op) != "tf_crop_and_resize") return axes;
  const Value region = cast(expect_shape(op.input(1), "roi", {2 * std::ssize(axes)}), ElementType::Float);
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    const std::int64_t end = std::ssize(axes) + i;
    axes[i].region = {slice(region, 0, i, i + 1), slice(region, 0, end, end + 1)};
  }
  return axes;
}

/// Where each new cell lies among the old ones.
Value source_coordinates(const Context& op, const ResizedAxis& axis) {
  const std::string_view mode = transformation(op);
  const Value cells = cast(op.build().iota(axis.size()), ElementType::Float);
  const auto last = static_cast<double>(axis.old_size - 1);
  const bool is_single = axis.size() == 1;
  if (mode == "asymmetric") return cells / axis.scale;
  if (mode == "align_corners") return is_single ? cells : cells * last / static_cast<double>(axis.size() - 1);
  if (mode == "tf_half_pixel_for_nn") return (cells + 0.5) / axis.scale;
  if (mode == "tf_crop_and_resize") {
    const Value& start = axis.region[0];
    const Value& end = axis.region[1];
    if (is_single) return (start + end) * (0.5 * last);
    return start * last + cells * (end - start) * last / static_cast<double>(axis.size() - 1);
  }
  Value half_pixel = (cells + 0.5) / axis.scale - 0.5;
  if (mode == "half_pixel") return half_pixel;
  if (mode == "pytorch_half_pixel") return is_single ? cells : half_pixel;
  const auto old_size = static_cast<float>(axis.old_size);
  const float kept = static_cast<float>(axis.size()) / (axis.scale * old_size);
  return half_pixel + old_size / 2 * (1 - kept);
}

Value nearest_positions(const Context& op, const ResizedAxis& axis, const Value& coordinates) {
  // Before opset 11 there is no choice, and ONNX Runtime rounds up when it shrinks.
  if (!op.has("nearest_mode") && axis.scale < 1) return ceil(coordinates);
  const std::string_view mode =
      op.choice("nearest_mode", {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"});
  if (mode == "floor") return floor(coordinates);
  if (mode == "ceil") return ceil(coordinates);
  if (mode == "round_prefer_floor") return map(coordinates, [](Expr c) { return ceil(c - 0.5); });
  return map(coordinates, [](Expr c) { return floor(c + 0.5); });
}

Taps filter_taps(const Context& op, const ResizedAxis& axis, const Value& coordinates) {
  const std::string_view mode = op.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const double stretch = op.flag("antialias") ? std::max(1.0, 1.0 / axis.scale) : 1;
  Taps taps = mode == "cubic" ? cubic_taps(coordinates, op.number("cubic_coeff_a", -0.75), stretch)
                              : linear_taps(coordinates, stretch);
  if (op.flag("exclude_outside")) {
    const Value is_inside =
        logical_and(taps.positions >= 0, taps.positions < static_cast<double>(axis.old_size));
    taps.weights = select(is_inside, taps.weights, 0);
  }
  if (op.flag("exclude_outside") || stretch > 1)
    taps.weights = taps.weights / sum(taps.weights, {1}, kKeepAxes);
  return taps;
}

Value resize_axis(const Context& op, const Value& x, const ResizedAxis& axis, const Value& coordinates) {
  if (coordinates.empty()) return slice(x, axis.axis, 0, 0);
  if (op.string("mode") == "nearest") {
    return gather(x, clamped_indices(nearest_positions(op, axis, coordinates), axis.old_size), axis.axis);
  }
  const Taps taps = filter_taps(op, axis, coordinates);
  const Value cells = gather(x, clamped_indices(taps.positions, axis.old_size), axis.axis);
  const Value weights = unsqueeze(taps.weights, axes_between(2, x.rank() + 1 - axis.axis));
  return sum(cells * weights, {axis.axis + 1});
}

Value lower_resize(Context& op) {
  const Value x = op.input(0);
  check(!x.empty(), "expected an input with cells, found shape {}", to_string(x.shape()));
  const bool blends_integers = op.string("mode") != "nearest" && !is_floating(x.type());
  Value y = blends_integers ? cast(x, ElementType::Double) : x;
  Value is_outside;
  for (const ResizedAxis& axis : resized_axes(op, x)) {
    check(axis.length >= 0 && axis.length <= kExactInFloat, "expected a new size from 0 to {}, found {}",
          kExactInFloat, axis.length);
    if (axis.scale == 1 && axis.region.empty()) continue;
    const Value coordinates = source_coordinates(op, axis);
    y = resize_axis(op, y, axis, coordinates);
    if (axis.region.empty()) continue;
    const Value beyond = outside(coordinates, 0, static_cast<double>(axis.old_size - 1));
    const Value here = along(beyond, axis.axis, x.rank());
    is_outside = is_outside ? logical_or(is_outside, here) : here;
  }
  if (is_outside) {
    y = select(is_outside,
               cast(op.build().scalar(ElementType::Float, op.number("extrapolation_value")), y.type()), y);
  }
  if (!blends_integers) return retype(y, x.type());
  // ONNX does not say how a blend becomes an integer. ONNX Runtime cuts it, but rounds with `antialias`.
  if (op.flag("antialias")) y = round(y);
  return cast(clip(y, Range::of(x.type()).low, Range::of(x.type()).high), x.type());
}

}  // namespace

void register_resize(Registry& registry) {
  registry.add("Resize", lower_resize);
  registry.add("Upsample", lower_resize);
}

}  // namespace onnx2expr::ops
