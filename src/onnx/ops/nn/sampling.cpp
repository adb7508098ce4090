#include <algorithm>

#include "onnx/builder/interpolation.hpp"
#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

/// Mirrors whole positions into an axis: at its outer cells' centers if `at_centers`, and else at its edges.
Value reflect(const Value& positions, double size, bool at_centers) {
  const double period = at_centers ? std::max(1.0, 2 * (size - 1)) : 2 * size;
  const Value wrapped = mod(positions, period);
  return select(wrapped < size, wrapped, (at_centers ? period : period - 1) - wrapped);
}

Taps taps_by_mode(const Context& op, const Value& coordinates) {
  const std::string_view mode = op.choice("mode", {"linear", "bilinear", "cubic", "bicubic", "nearest"});
  if (mode == "nearest") return nearest_taps(coordinates);
  return mode.ends_with("cubic") ? cubic_taps(coordinates) : linear_taps(coordinates);
}

/// `grid` runs from -1 to 1 across an axis of this size.
Taps grid_taps(const Context& op, const Value& grid, double size) {
  const bool aligns_corners = op.flag("align_corners");
  const Value coordinates = aligns_corners ? (grid + 1) / 2 * (size - 1) : ((grid + 1) * size - 1) / 2;
  Taps taps = taps_by_mode(op, coordinates);
  const std::string_view padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
  if (padding == "border") taps.positions = clip(taps.positions, 0, size - 1);
  if (padding == "reflection") taps.positions = reflect(taps.positions, size, aligns_corners);
  return taps;
}

Value lower_grid_sample(Context& op) {
  const Value x = op.input(0);
  const Shape image = spatial_shape(x);
  const Value grid = expect_rank(op.input(1), "grid", x.rank());
  const Shape points(grid.shape().begin() + 1, grid.shape().end() - 1);
  expect_shape(grid, "grid", joined(joined({x.size(0)}, points), {std::ssize(image)}));
  std::vector<Taps> taps;
  for (std::int64_t axis = 0; axis < std::ssize(image); ++axis) {
    // A point lists its coordinates from the last axis to the first.
    taps.push_back(grid_taps(op, flatten(take(grid, -1, -1 - axis), 1), static_cast<double>(image[axis])));
  }
  return reshape(cast(sum(weighted_cells(x, taps), {3}), x.type()), joined({x.size(0), x.size(1)}, points));
}

Value lower_affine_grid(Context& op) {
  const Shape size = op.input_integers(1);
  check(size.size() == 4 || size.size() == 5, "expected a size of 4 or 5 entries, found {}", to_string(size));
  const Shape image(size.begin() + 2, size.end());
  const auto rank = static_cast<int>(image.size());
  const Value theta = expect_shape(op.input(0), "theta", {size[0], rank, rank + 1});
  Values coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const auto last = static_cast<double>(image[axis] - 1);
    const double span = op.flag("align_corners") ? std::max(1.0, last) : last + 1;
    coordinates.push_back(op.build().generate(theta.type(), image,
                                              [&](const Indices& i) { return (i[axis] * 2 - last) / span; }));
  }
  coordinates.push_back(op.build().full(theta.type(), image, 1));
  const Value points = flatten(stack(coordinates, -1), rank);
  return reshape(matmul(points, swap_axes(theta, 1, 2)), joined(joined({size[0]}, image), {rank}));
}

/// Regions along one spatial axis, each as [region, 1].
struct Span {
  Value start;
  Value length;
};

/// A box is x1, y1, x2, y2, and spatial axis 0 is y.
Span aligned_span(const Context& op, const Value& boxes, int axis) {
  const bool is_half_pixel =
      op.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == "half_pixel";
  const Value corners = boxes * op.number("spatial_scale") - (is_half_pixel ? 0.5 : 0);
  const Value start = slice(corners, 1, 1 - axis, 2 - axis);
  const Value length = slice(corners, 1, 3 - axis, 4 - axis) - start;
  return {start, is_half_pixel ? length : maximum(length, 1)};
}

/// `images` has one image for each box, and each of the `bins` averages a grid of `samples` points.
Value align_regions(const Context& op, const Value& images, const Value& boxes, const Shape& bins,
                    const Shape& samples) {
  const Shape points{boxes.size(0), bins[0], samples[0], bins[1], samples[1]};
  std::vector<Taps> taps;
  for (int axis = 0; axis < 2; ++axis) {
    const Span span = aligned_span(op, boxes, axis);
    const std::int64_t count = cell_count({bins[axis], samples[axis]});
    const Value fractions = (cast(op.build().iota(count), boxes.type()) + 0.5) / static_cast<double>(count);
    const Value line =
        reshape(span.start + fractions * span.length, {boxes.size(0), bins[axis], samples[axis]});
    const Value coordinates = flatten(broadcast_to(unsqueeze(line, {3 - 2 * axis, 4 - 2 * axis}), points), 1);
    const auto size = static_cast<double>(images.size(2 + axis));
    const Taps near = linear_taps(clip(coordinates, 0, size - 1));
    const Value is_outside = unsqueeze(outside(coordinates, -1, size), {2});
    taps.push_back({near.positions, select(is_outside, 0, near.weights)});
  }
  const Value terms = reshape(weighted_cells(images, taps),
                              {boxes.size(0), images.size(1), bins[0], samples[0], bins[1], samples[1], 4});
  if (op.choice("mode", {"avg", "max"}) == "max") return reduce(terms, Aggregator::Max, {3, 5, 6});
  return mean(sum(terms, {6}), {3, 5});
}

Value lower_roi_align(Context& op) {
  const Value owners = expect_rank(op.input(2), "batch_indices", 1);
  const Value boxes = expect_shape(op.input(1), "rois", {owners.size(), 4});
  const Value x = expect_rank(op.input(0), "X", 4);
  op.build().require(owners, 0, static_cast<double>(x.size(0) - 1));
  const Value images = gather(x, owners);
  const Shape bins{op.integer("output_height"), op.integer("output_width")};
  check(cell_count(bins) > 0, "expected a positive output_height and output_width, found {}",
        to_string(bins));
  const std::int64_t ratio = op.integer("sampling_ratio");
  if (ratio > 0) return align_regions(op, images, boxes, bins, {ratio, ratio});

  // Each box has its own number of samples, which its size decides.
  Values regions;
  for (std::int64_t i = 0; i < boxes.size(0); ++i) {
    const Value box = slice(boxes, 0, i, i + 1);
    Shape samples;
    for (int axis = 0; axis < 2; ++axis) {
      const Value count = ceil(aligned_span(op, box, axis).length / static_cast<double>(bins[axis]));
      samples.push_back(count.constant().to_int64s().front());
    }
    const bool has_samples = samples[0] > 0 && samples[1] > 0;
    regions.push_back(has_samples ? align_regions(op, slice(images, 0, i, i + 1), box, bins, samples)
                                  : op.build().full(x.type(), joined({1, x.size(1)}, bins), 0));
  }
  return concat(regions, 0);
}

/// Which cells of one spatial axis each bin holds, as [region, bin, cell].
Value bin_members(const Context& op, int axis, std::int64_t bin_count) {
  const Value scaled = op.input(1) * op.number("spatial_scale");
  const Value corners = map(scaled, [](Expr c) { return choose(less(c, 0), ceil(c - 0.5), floor(c + 0.5)); });
  const Value start = unsqueeze(take(corners, 1, 2 - axis), {1, 2});
  const Value length = maximum(unsqueeze(take(corners, 1, 4 - axis), {1, 2}) - start + 1, 1);
  const Value width = length / static_cast<double>(bin_count);
  const Value bins = along(cast(op.build().iota(bin_count), scaled.type()), 1, 3);
  const Value cells = op.build().iota(op.input(0).size(2 + axis));
  return logical_and(cells >= start + floor(bins * width), cells < start + ceil((bins + 1) * width));
}

Value lower_max_roi_pool(Context& op) {
  const Value x = expect_rank(op.input(0), "X", 4);
  const Value boxes = expect_shape(op.input(1), "rois", {op.input(1).size(0), 5});
  const Shape& bins = op.integers("pooled_shape");
  check(bins.size() == 2 && cell_count(bins) > 0, "expected two positive sizes in pooled_shape, found {}",
        to_string(bins));
  // Both broadcast to [region, channel, row bin, column bin, row, column].
  const Value images = unsqueeze(gather(x, cast(take(boxes, 1, 0), ElementType::Int64)), {2, 3});
  const Value is_member = logical_and(unsqueeze(bin_members(op, 0, bins[0]), {1, 3, 5}),
                                      unsqueeze(bin_members(op, 1, bins[1]), {1, 2, 4}));
  const Value largest = reduce(select(is_member, images, -kInfinity), Aggregator::Max, {4, 5});
  return select(reduce(is_member, Aggregator::Max, {4, 5}), largest, 0);
}

}  // namespace

void register_sampling(Registry& registry) {
  registry.add("GridSample", lower_grid_sample);
  registry.add("AffineGrid", lower_affine_grid);
  registry.add("RoiAlign", lower_roi_align,
               "With `sampling_ratio` 0, the regions must be known at compile time");
  registry.add("MaxRoiPool", lower_max_roi_pool);
}

}  // namespace onnx2expr::ops
