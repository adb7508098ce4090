#include <algorithm>
#include <limits>

#include "onnx/builder/selections.hpp"
#include "onnx/ops/family.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::ops {
namespace {

Integers required_integers(const Context& op, std::string_view name, int position) {
  if (!op.has(name) && op.has_input(position)) return op.input_sizes(position);
  std::optional<Integers> list = op.integers_or_input(name, position);
  if (!list) invalid("'{}' is required, but is missing", name);
  return as_fixed_sizes(*list);
}

Value shape_of(Context& op) {
  const Shape shape = op.input(0).shape();
  const Stride part =
      stride_between(std::ssize(shape), op.integer("start", 0), op.integer("end", std::ssize(shape)));
  const Shape sizes(shape.begin() + part.start, shape.begin() + part.start + part.count);
  if (!has_variable_axis(sizes)) return op.build().integers(sizes);
  Values cells;
  for (const std::int64_t size : sizes) cells.push_back(size_as_value(op.build(), size));
  return stack(cells, 0);
}

Value size_of(Context& op) {
  if (has_variable_axis(op.input(0).shape())) return reduce(shape_of(op), Aggregator::Prod, {0});
  return op.build().constant(Tensor::from_int64s(ElementType::Int64, {}, {op.input(0).size()}));
}

Value reshape_to(Context& op) {
  const Value x = op.input(0);
  Shape shape = has_selection(x) && op.has_input(1) && !op.input(1).is_constant()
                    ? bounded_sizes_in(op.input(1))
                    : required_integers(op, "shape", 1);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !op.flag("allowzero")) shape[axis] = x.shape()[x.axis(axis)];
  }
  // With no cells to count, the open size follows from the other axes that are not empty.
  if (const auto open = std::ranges::find(shape, -1);
      open != shape.end() && std::ranges::contains(shape, 0)) {
    const auto solid_cells = [](Shape sizes) {
      std::erase_if(sizes, [](std::int64_t size) { return size <= 0; });
      return cell_count(sizes);
    };
    *open = solid_cells(x.shape()) / solid_cells(shape);
  }
  return reshape(x, shape);
}

Value squeeze_axes(Context& op) {
  const Value x = op.input(0);
  const Integers axes = op.integers_or_input("axes", 1).value_or(Integers());
  if (axes.empty() && has_variable_axis(x.shape()))
    unsupported("with no axes given, its rank depends on a length that varies");
  return axes.empty() ? reshape(x, without_ones(x.shape())) : squeeze(x, axes);
}

Value transpose_axes(Context& op) {
  Integers reversed = all_axes(op.input(0));
  std::ranges::reverse(reversed);
  return transpose(op.input(0), op.integers("perm", reversed));
}

Value expand(Context& op) {
  Shape shape = input_shape(op, 1);
  Value x = op.input(0);
  if (has_selection(x) || op.build().axes().has_selection(shape)) {
    const Values both = with_common_lengths({x, op.build().full(ElementType::Bool, shape, 0)});
    x = both[0];
    shape = both[1].shape();
  }
  return broadcast_to(x, broadcast_shape(x.shape(), shape));
}

Value tile_by_repeats(Context& op) {
  const Value x = op.input(0);
  if (op.opset() < 6) {
    Integers repeats(x.rank(), 1);
    repeats[x.axis(op.input_integer(2))] = op.input_integer(1);
    return tile(x, repeats);
  }
  const Value repeats = op.input(1);
  check(repeats.rank() == 1, "repeats must be 1-D, but has shape {}", to_string(repeats.shape()));
  return tile(x, repeats.range().low >= 0 ? input_shape(op, 1) : op.input_sizes(1));
}

/// A slice along which, or up to which, a length varies.
Value slice_rows(const Value& x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step) {
  Builder& build = x.builder();
  const std::int64_t size = x.shape()[axis];
  if (step == 1 && is_variable(size)) {
    const bool reaches_end =
        is_variable(end) ? build.axes().meet(size, end) : static_cast<double>(end) >= kLongestAxis;
    if (start == 0 && reaches_end) return x;
    if (start == -1 ? reaches_end : start == 0 && end == 1) return unsqueeze(take(x, axis, start), {axis});
  }
  if (step != 1 || start != 0 || is_variable(size))
    unsupported("it takes a part of an axis whose length varies");
  return gather(x, build.iota(end), axis);
}

/// A Slice's axes and its steps, each checked against the number of its bounds.
std::pair<Integers, Integers> axes_and_steps(const Context& op, std::int64_t starts, std::int64_t ends) {
  const Integers axes =
      normalize_axes(op.integers_or_input("axes", 3).value_or(axes_between(0, static_cast<int>(starts))),
                     op.input(0).rank());
  const Integers steps = op.integers_or_input("steps", 4).value_or(Integers(axes.size(), 1));
  check(ends == starts && std::ssize(axes) == starts && std::ssize(steps) == starts,
        "starts, ends, axes and steps must be equally long, but have {}, {}, {} and {} numbers", starts, ends,
        axes.size(), steps.size());
  return {axes, steps};
}

/// The bounds or the lengths depend on the data.
Value slice_by_masks(const Context& op) {
  Builder& build = op.build();
  const auto list = [&](std::string_view name, int position) {
    const Value given = op.has(name) ? build.integers(op.integers(name)) : op.input(position);
    return reshape(cast(given, ElementType::Int64), {-1});
  };
  const Value starts = list("starts", 1);
  const Value ends = list("ends", 2);
  const auto [axes, steps] = axes_and_steps(op, starts.size(), ends.size());
  Value x = op.input(0);
  for (std::int64_t i = 0; i < starts.size(); ++i) {
    const auto bound = [&](const Value& all) {
      const Value one = with_fixed_sizes_known(take(all, 0, i));
      return one.is_constant() ? build.constant(one.constant()) : one;
    };
    Value end = bound(ends);
    if (steps[i] < 0) {
      // As for fixed bounds, the largest integer is "to the end".
      const Value is_endless =
          logical_or(equal(end, build.constant(Tensor::from_int64s(
                                    ElementType::Int64, {}, {std::numeric_limits<std::int64_t>::max()}))),
                     equal(end, std::numeric_limits<std::int32_t>::max()));
      end = select(is_endless, -0x1p62, end);
    }
    x = slice_between(x, static_cast<int>(axes[i]), bound(starts), end, steps[i]);
  }
  return x;
}

Value slice_ranges(Context& op) {
  Value x = op.input(0);
  const auto reads_data = [&](int position) {
    return op.has_input(position) && !op.input(position).is_constant() &&
           !op.build().axes().reads_only_lengths(op.input(position).expr());
  };
  if (has_selection(x) || reads_data(1) || reads_data(2)) return slice_by_masks(op);
  const Integers starts = required_integers(op, "starts", 1);
  const Integers ends = required_integers(op, "ends", 2);
  const auto [axes, steps] = axes_and_steps(op, std::ssize(starts), std::ssize(ends));
  std::vector<Stride> strides;
  for (const std::int64_t size : x.shape()) strides.push_back({0, size});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (has_variable_axis({starts[i], ends[i], x.shape()[axes[i]]})) {
      x = slice_rows(x, axes[i], starts[i], ends[i], steps[i]);
      strides[axes[i]] = {0, x.shape()[axes[i]]};
      continue;
    }
    // Exporters write the largest integer for "to the end" in both directions, and ONNX Runtime reads it so.
    const bool to_the_front = steps[i] < 0 && (ends[i] == std::numeric_limits<std::int64_t>::max() ||
                                               ends[i] == std::numeric_limits<std::int32_t>::max());
    strides[axes[i]] =
        stride_between(x.size(axes[i]), starts[i], to_the_front ? -x.size(axes[i]) - 1 : ends[i], steps[i]);
  }
  return slice(x, strides);
}

Values split_parts(Context& op) {
  const Value x = op.input(0);
  const std::int64_t axis = op.integer("axis", 0);
  Integers sizes = op.integers_or_input("split", 1).value_or(Integers());
  const std::int64_t count = op.output_count();
  check(op.integer("num_outputs", count) == count, "num_outputs is {}, but the node has {} outputs",
        op.integer("num_outputs", count), count);
  if (sizes.empty()) {
    const std::int64_t size = x.size(axis);
    check(op.has("num_outputs") || size % count == 0, "cannot split an axis of size {} into {} equal parts",
          size, count);
    const std::int64_t part = (size + count - 1) / count;
    for (std::int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<std::int64_t>(size - (i * part), 0, part));
  }
  check(std::ssize(sizes) == count, "split has {} sizes, but the node has {} outputs", sizes.size(), count);
  return split(x, axis, sizes);
}

Value pad_axes(Context& op) {
  const Value x = op.input(0);
  const Integers pads = required_integers(op, op.opset() == 1 ? "paddings" : "pads", 1);
  const Integers axes = op.has_input(3) ? normalize_axes(op.input_integers(3), x.rank()) : all_axes(x);
  check(pads.size() == 2 * axes.size(), "pads must have 2 numbers for each of {} axes, but has {}",
        axes.size(), pads.size());
  Integers before(x.rank(), 0);
  Integers after(x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  if (op.choice("mode", {"constant", "edge", "reflect", "wrap"}) != "constant")
    return pad(x, before, after, op.choice<Border>("mode", {"edge", "reflect", "wrap"}));
  if (op.has("value")) return pad(x, before, after, op.number("value"));
  return pad(x, before, after, op.has_input(2) ? op.input(2) : op.build().zero(x.type()));
}

Value center_crop_pad(Context& op) {
  const Value x = op.input(0);
  const Integers axes = normalize_axes(op.integers("axes", all_axes(x)), x.rank());
  const Integers sizes = op.input_integers(1);
  check(sizes.size() == axes.size(), "shape must have {} sizes, but has {}", axes.size(), sizes.size());
  Integers before(x.rank(), 0);
  Integers after(x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    check(sizes[i] >= 0, "a size cannot be negative, but found {}", sizes[i]);
    const std::int64_t growth = sizes[i] - x.size(axes[i]);
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - (growth / 2);
  }
  return pad(x, before, after, op.build().zero(x.type()));
}

std::int64_t block_size(const Context& op) {
  const std::int64_t block = op.integer("blocksize");
  expect_rank(op.input(0), "an input", 4);
  check(block > 0, "blocksize must be positive, but is {}", block);
  return block;
}

Value depth_to_space(Context& op) {
  const Value x = op.input(0);
  const std::int64_t block = block_size(op);
  const std::int64_t depth = x.size(1) / block / block;
  const Value blocks =
      op.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {x.size(0), block, block, depth, x.size(2), x.size(3)}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {x.size(0), depth, block, block, x.size(2), x.size(3)}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.size(0), depth, cell_count({x.size(2), block}), cell_count({x.size(3), block})});
}

Value space_to_depth(Context& op) {
  const Value x = op.input(0);
  const std::int64_t block = block_size(op);
  const Value blocks = reshape(x, {x.size(0), x.size(1), x.size(2) / block, block, x.size(3) / block, block});
  const bool is_depth_first = op.choice("mode", {"DCR", "CRD"}) == "DCR";
  return reshape(transpose(blocks, is_depth_first ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4}),
                 {x.size(0), cell_count({x.size(1), block, block}), x.size(2) / block, x.size(3) / block});
}

}  // namespace

void register_shapes(Registry& registry) {
  registry.add("Identity", [](Context& op) { return op.optional_input(0); });
  registry.add("Shape", shape_of);
  registry.add("Size", size_of);
  registry.add("Reshape", reshape_to);
  registry.add("Flatten", [](Context& op) { return flatten(op.input(0), op.integer("axis")); });
  registry.add("Squeeze", squeeze_axes);
  registry.add("Unsqueeze",
               [](Context& op) { return unsqueeze(op.input(0), required_integers(op, "axes", 1)); });
  registry.add("Transpose", transpose_axes);
  registry.add("Expand", expand);
  registry.add("Tile", tile_by_repeats);
  registry.add("Slice", slice_ranges);
  registry.add("Split", split_parts);
  registry.add("Concat", [](Context& op) { return concat(op.inputs(), op.integer("axis", 1)); });
  registry.add("Pad", pad_axes);
  registry.add("CenterCropPad", center_crop_pad);
  registry.add("DepthToSpace", depth_to_space);
  registry.add("SpaceToDepth", space_to_depth);
}

}  // namespace onnx2expr::ops
