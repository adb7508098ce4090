#include <algorithm>

#include "differential/recipes.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

constexpr int kMoves = kExact | kSpecials;

void indices(Draft& node, const Shape& shape, std::int64_t size) {
  const auto count = static_cast<double>(size);
  node.ranged(node.one_of({Int64, Int32}), shape, node.opset() >= 11 ? -count : 0, count - 1);
}

void reshape(Draft& node) {
  const Tensor x = node.operand(all_types());
  Shape shape;
  for (std::int64_t rest = x.size(); rest > 1 || node.chance(20);) {
    const std::int64_t size = shape.size() > 2 ? rest : node.between(1, rest);
    if (rest % size != 0) continue;
    shape.push_back(size);
    rest /= size;
  }
  if (!shape.empty() && node.chance(40)) shape[node.between(0, std::ssize(shape) - 1)] = -1;
  if (!shape.empty() && x.rank() > 0 && shape[0] == x.shape()[0] && node.chance(50)) shape[0] = 0;
  node.fixed(shape);
}

void squeeze(Draft& node) {
  const Tensor x = node.operand(all_types(), 1);
  const std::int64_t axis = std::ranges::find(x.shape(), 1) - x.shape().begin();
  if (axis < x.rank() && node.chance(70))
    node.integers_or_input("axes", 13, {node.either_way(axis, x.rank())});
}

void unsqueeze(Draft& node) {
  const int added = static_cast<int>(node.between(1, 2));
  const int rank = node.operand(all_types(), 0, 3).rank() + added;
  Integers axes = node.permutation(rank);
  axes.resize(added);
  for (std::int64_t& axis : axes) axis = node.either_way(axis, rank);
  node.integers_or_input("axes", 13, axes);
}

void expand(Draft& node) {
  Shape shape = node.operand(all_types(), 0, 3).shape();
  for (std::int64_t& size : shape)
    size = size == 1 ? node.between(1, 3) : node.one_of<std::int64_t>({1, size});
  if (node.chance(50)) shape.insert(shape.begin(), node.between(1, 3));
  node.fixed(shape);
}

void concat(Draft& node) {
  const Tensor x = node.operand(all_types(), 1);
  const int axis = node.axis(x.rank());
  for (std::int64_t more = node.between(0, 3); more > 0; --more) {
    Shape shape = x.shape();
    if (node.chance(50)) shape[axis] = node.between(1, 3);
    if (node.chance(10)) {
      shape[axis] = 0;
      node.fixed(Tensor(x.element_type(), shape));
    } else {
      node.like(x.element_type(), shape);
    }
  }
}

void split(Draft& node) {
  const Tensor x = node.operand(all_types(), 1);
  const std::int64_t size = x.shape()[node.axis(x.rank())];
  node.outputs(2);
  if (node.chance(60)) {
    const std::int64_t first = node.between(1, size);
    node.integers_or_input("split", 13, {first, size - first});
  } else if (node.opset() >= 18) {
    node.integer("num_outputs", 2);
  }
}

void slice(Draft& node) {
  const Tensor x = node.operand(all_types(), 1);
  const Integers axes = node.some_axes(x.rank());
  Integers starts;
  Integers ends;
  Integers steps;
  for (const std::int64_t axis : axes) {
    const std::int64_t size = x.shape()[(axis + x.rank()) % x.rank()];
    steps.push_back(node.opset() < 10 ? 1 : node.one_of({1, 1, 1, 2, 3, -1, -2}));
    starts.push_back(node.between(-size, size - 1));
    ends.push_back(node.chance(50)    ? node.between(-size - 1, size + 1)
                   : steps.back() > 0 ? INT64_MAX
                                      : INT64_MIN);
  }
  node.integers_or_input("starts", 10, starts);
  node.integers_or_input("ends", 10, ends);
  node.integers_or_input("axes", 10, axes);
  if (node.opset() >= 10) node.fixed(steps);
}

void pad(Draft& node) {
  const Tensor x = node.operand(numeric_types(), 1);
  const std::string mode =
      node.word("mode", {"constant", "constant", "edge", "reflect", node.opset() >= 19 ? "wrap" : "edge"});
  Integers pads;
  for (int i = 0; i < 2 * x.rank(); ++i) {
    const std::int64_t most = std::min<std::int64_t>(2, x.shape()[i % x.rank()] - 1);
    pads.push_back(mode == "constant" ? node.between(most == 2 ? -1 : 0, 2) : node.between(0, most));
  }
  node.integers_or_input("pads", 11, pads);
  if (node.opset() < 11) {
    node.number("value", {1.5, -2});
  } else if (node.optional()) {
    node.like(x.element_type(), {});
  }
}

void gather(Draft& node) {
  const Tensor x = node.operand(all_types(), 1, 3);
  const std::int64_t size = x.shape()[node.axis(x.rank())];
  indices(node, node.random_shape(static_cast<int>(node.between(0, 2))), size);
}

Shape element_indices(Draft& node, const Tensor& x) {
  const int axis = node.axis(x.rank());
  Shape shape = x.shape();
  for (std::int64_t& size : shape) size = node.chance(70) ? size : node.between(1, size);
  shape[axis] = node.between(1, 4);
  indices(node, shape, x.shape()[axis]);
  return shape;
}

void draw_scatter_reduction(Draft& node) {
  if (node.opset() >= 18) {
    node.word("reduction", {"none", "add", "mul", "max", "min"});
  } else if (node.opset() >= 16) {
    node.word("reduction", {"none", "add", "mul"});
  }
}

void scatter_elements(Draft& node) {
  const Tensor x = node.operand({Float, Float, Double, Int32, Int64}, 1);
  node.like(x.element_type(), element_indices(node, x));
  draw_scatter_reduction(node);
}

/// Returns the shape of the slices that the indices address.
Shape tuple_indices(Draft& node, const Tensor& x, int batch_dims, std::int64_t count) {
  const std::int64_t depth = node.between(1, x.rank() - batch_dims);
  Shape shape(x.shape().begin(), x.shape().begin() + batch_dims);
  shape.push_back(count);
  Shape slices = shape;
  slices.insert(slices.end(), x.shape().begin() + batch_dims + depth, x.shape().end());
  shape.push_back(depth);
  Integers cells(cell_count(shape));
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const std::int64_t size = x.shape()[batch_dims + i % depth];
    cells[i] = node.between(-size, size - 1);
  }
  node.given(Tensor::from_int64s(Int64, shape, cells));
  return slices;
}

void gather_nd(Draft& node) {
  const Tensor x = node.operand(all_types(), 1);
  const auto batch_dims = node.opset() < 12 ? 0 : node.integer("batch_dims", node.between(0, x.rank() - 1));
  tuple_indices(node, x, static_cast<int>(batch_dims), node.between(1, 3));
}

void scatter_nd(Draft& node) {
  const Tensor x = node.operand({Float, Float, Double, Int32, Int64}, 1);
  node.like(x.element_type(), tuple_indices(node, x, 0, node.between(1, 3)));
  draw_scatter_reduction(node);
}

void one_hot(Draft& node) {
  const Tensor x = node.ranged(Int64, node.random_shape(static_cast<int>(node.between(1, 2))),
                               node.opset() < 11 ? 0 : -5, 5);
  node.fixed(int64_scalar(node.between(1, 5)));
  node.like(node.one_of({Float, Int64}), {2});
  node.axis(x.rank() + 1);
}

void blocks(Draft& node) {
  const Shape sizes = node.list(4, 1, 2);
  const bool is_to_space = node.op() == "DepthToSpace";
  node.like(Float, is_to_space ? Shape{sizes[0], 4 * sizes[1], sizes[2], sizes[3]}
                               : Shape{sizes[0], sizes[1], 2 * sizes[2], 2 * sizes[3]});
  node.integer("blocksize", 2);
  if (is_to_space && node.opset() >= 11) node.word("mode", {"DCR", "CRD"});
}

void reverse_sequence(Draft& node) {
  const Tensor x = node.operand(numeric_types(), 2);
  const std::int64_t time_axis = node.integer("time_axis", node.between(0, 1));
  node.ranged(Int64, {x.shape()[node.integer("batch_axis", 1 - time_axis)]}, 1,
              static_cast<double>(x.shape()[time_axis]));
}

void range(Draft& node) {
  const ElementType type = node.one_of({Float, Int32, Int64});
  const double step = node.one_of({1, 2, -1, is_floating(type) ? 3 : -3});
  for (const double number : {static_cast<double>(node.between(-3, 3)), step * 4.5, step}) {
    node.fixed(Tensor::from_doubles(type, {}, {number}));
  }
}

void branch(Draft& node) {
  const Tensor x = node.operand({Float});
  node.like(Float, x.shape());
  node.like(Bool, {});
  node.nodes(
      "$y = If($2) <then_branch = t () => ($a) { $a = Add($0, $1) }, else_branch = e () => ($b) { $b = "
      "Neg($1) }>");
}

void loop(Draft& node) {
  const Tensor x = node.operand({Float, Int64});
  node.like(x.element_type(), x.shape());
  node.fixed(int64_scalar(node.between(1, 3)));
  node.fixed(Tensor::from_doubles(Bool, {}, {1}));
  node.outputs(2);
  node.nodes(
      text("$y, $y1 = Loop($2, $3, $0) <body = b (int64 $i, bool $c, {}) => ($d, $n, $o) "
           "{{ $d = Identity($c) $n = Sub($1, $s) $o = Abs($s) }}>",
           declaration("$s", x)));
}

void scan(Draft& node) {
  const Tensor x = node.operand({Float}, 1);
  Shape shape = x.shape();
  const std::int64_t axis = node.between(0, x.rank() - 1);
  shape.erase(shape.begin() + axis);
  const Tensor state = node.like(Float, shape);
  const Integers directions = node.list(2, 0, 1);
  node.outputs(2);
  node.nodes(text(
      "$y, $y1 = Scan($1, $0) <num_scan_inputs = 1, scan_input_axes = [{}], scan_input_directions = [{}], "
      "scan_output_directions = [{}], body = b ({}, {}) => ($n, $o) {{ $n = Sub($e, $s) $o = Neg($n) }}>",
      axis, directions[0], directions[1], declaration("$s", state), declaration("$e", state)));
}

void sequence(Draft& node) {
  const Tensor x = node.operand({Float, Int64}, 1);
  const std::int64_t axis = node.between(0, x.rank() - 1);
  node.fixed(int64_scalar(node.between(-x.shape()[axis], x.shape()[axis] - 1)));
  node.outputs(2);
  node.nodes(
      text("$s = SplitToSequence <axis = {0}> ($0) $item = SequenceAt($s, $1) $rest = SequenceErase($s, $1) "
           "$all = SequenceInsert($rest, $item) $y = ConcatFromSequence <axis = {0}, new_axis = {1}> ($all) "
           "$y1 = SequenceLength($rest)",
           axis, node.between(0, 1)));
}

void mapped_sequence(Draft& node) {
  const Tensor x = node.operand({Float}, 1);
  node.like(Float, x.shape());
  node.nodes(
      text("$s = SequenceConstruct($0, $1) $none = SequenceEmpty() $one = SequenceInsert($none, $1) "
           "$t = SequenceMap($s) <body = b ({0}) => ({1}) {{ $o = Neg($e) }}> "
           "$a = ConcatFromSequence <axis = 0> ($t) $b = ConcatFromSequence <axis = 0> ($one) $y = Concat "
           "<axis = 0> ($a, $b)",
           declaration("$e", x), declaration("$o", x)));
}

void optional(Draft& node) {
  node.operand({Float, Int64});
  node.outputs(2);
  node.nodes("$o = Optional($0) $y = OptionalGetElement($o) $y1 = OptionalHasElement($o)");
}

}  // namespace

void add_movement_recipes(Recipes& recipes) {
  recipes.add("Identity Shape Size", kMoves, [](Draft& node) { node.operand(all_types()); });
  recipes.add("Reshape", kMoves, reshape);
  recipes.add("Flatten", kMoves, [](Draft& node) { node.axis(node.operand(all_types(), 1).rank()); });
  recipes.add("Squeeze", kMoves, squeeze);
  recipes.add("Unsqueeze", kMoves, unsqueeze);
  recipes.add("Transpose", kMoves, [](Draft& node) {
    const int rank = node.operand(all_types(), 1).rank();
    if (node.chance(80)) node.integers("perm", node.permutation(rank));
  });
  recipes.add("Expand", kMoves, expand);
  recipes.add("Tile", kMoves,
              [](Draft& node) { node.fixed(node.list(node.operand(all_types(), 1).rank(), 1, 3)); });
  recipes.add("Concat", kMoves, concat);
  recipes.add("Split", kMoves, split);
  recipes.add("Slice", kMoves, slice);
  recipes.add("Pad", kMoves, pad);
  recipes.add(
      "CenterCropPad", kMoves,
      [](Draft& node) { node.fixed(node.list(node.operand(numeric_types(), 1).rank(), 1, 5)); }, 18);
  recipes.add("Gather", kMoves, gather);
  recipes.add("GatherElements", kMoves,
              [](Draft& node) { element_indices(node, node.operand(all_types(), 1)); });
  recipes.add("GatherND", kMoves, gather_nd);
  recipes.add("Scatter ScatterElements", kExact, scatter_elements);
  recipes.add("ScatterND", kExact, scatter_nd);
  recipes.add("OneHot", kMoves, one_hot);
  recipes.add("DepthToSpace SpaceToDepth", kMoves, blocks);
  recipes.add("ReverseSequence", kMoves, reverse_sequence);
  recipes.add("NonZero", kMoves,
              [](Draft& node) { node.fixed(Tensor::from_int64s(Int64, {2, 3}, node.list(6, 0, 1))); });
  recipes.add(
      "Trilu", kMoves,
      [](Draft& node) {
        node.operand(all_types(), 2);
        if (node.optional()) node.ranged(Int64, {}, -3, 3);
        node.flag("upper");
      },
      14);
  recipes.add("EyeLike", kMoves, [](Draft& node) {
    node.operand(numeric_types(), 2, 2);
    node.integer("k", node.between(-2, 2));
  });
  recipes.add("Compress", kMoves, [](Draft& node) {
    const Tensor x = node.operand(numeric_types(), 1);
    const std::int64_t size = node.chance(70) ? x.shape()[node.axis(x.rank())] : x.size();
    node.fixed(Tensor::from_int64s(Bool, {size}, node.list(size, 0, 1)));
  });
  recipes.add("ConstantOfShape", kMoves, [](Draft& node) {
    node.fixed(node.random_shape(static_cast<int>(node.between(0, 3))));
    if (node.chance(80))
      node.attribute("value",
                     text("{}[1] {{{}}}", node.one_of({"float", "int64", "uint8"}), node.between(0, 3)));
  });
  recipes.add("Constant", kMoves, [](Draft& node) {
    node.attribute("value", text("float[2] {{0.5, {}}}", node.between(-3, 3)));
  });
  recipes.add("Range", kMoves, range);
  recipes.add("If", kMoves, branch);
  recipes.add("Loop", kExact, loop);
  recipes.add("Scan", kExact, scan, 9);
  recipes.add("SplitToSequence", kMoves, sequence, 11);
  recipes.add("SequenceMap", kMoves, mapped_sequence, 17);
  recipes.add("Optional", kMoves, optional, 15);
}

}  // namespace onnx2expr::testing
