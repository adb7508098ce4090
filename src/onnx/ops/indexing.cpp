#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

/// `scatter(data, updates, combine)` applies the node's indices.
template <class Scatter>
Value scatter_with_reduction(const Context& op, const Scatter& scatter) {
  const Value data = op.input(0);
  const Value updates = op.input(2);
  if (op.string("reduction", "") != "mean")
    return scatter(data, updates, op.choice<Combine>("reduction", {"none", "add", "mul", "max", "min"}));
  check(data.type() != ElementType::Bool && data.type() != ElementType::String, "{} has no mean",
        to_string(data.type()));
  const auto total = [&](const Value& start, const Value& terms) {
    return scatter(cast(start, ElementType::Double), cast(terms, ElementType::Double), Combine::Add);
  };
  const auto ones = [&](const Value& like) { return op.build().full(ElementType::Double, like.shape(), 1); };
  const Value average = total(data, updates) / total(ones(data), ones(updates));
  return cast(is_floating(data.type()) ? average : floor(average), data.type());
}

/// ONNX wants integer indices. Vespa's own converter takes floats too, and models written for it have them.
Value gather_along_axis(Context& op) {
  const Value indices = op.input(1);
  return gather(op.input(0), is_floating(indices.type()) ? cast(indices, ElementType::Int64) : indices,
                op.integer("axis"));
}

Value scatter_along_axis(Context& op) {
  return scatter_with_reduction(op, [&](const Value& data, const Value& updates, Combine combine) {
    return scatter_elements(data, op.input(1), updates, op.integer("axis"), combine);
  });
}

Value scatter_slices(Context& op) {
  return scatter_with_reduction(op, [&](const Value& data, const Value& updates, Combine combine) {
    return scatter_nd(data, op.input(1), updates, combine);
  });
}

Value tensor_scatter(Context& op) {
  const Value cache = op.input(0);
  const Value update = op.input(1);
  const int axis = cache.axis(op.integer("axis"));
  Value positions = along(op.build().iota(update.size(axis)), axis, update.rank());
  if (op.has_input(2)) positions = positions + along(op.input(2), 0, update.rank());
  if (op.choice("mode", {"linear", "circular"}) == "circular")
    positions = mod(positions, static_cast<double>(cache.size(axis)));
  return scatter_elements(cache, broadcast_to(positions, update.shape()), update, axis);
}

Value reverse_sequence(Context& op) {
  const Value x = op.input(0);
  const int time_axis = x.axis(op.integer("time_axis"));
  op.build().require(op.input(1), 1, static_cast<double>(x.size(time_axis)));
  const Value lengths = along(op.input(1), op.integer("batch_axis"), x.rank());
  const Value time = along(op.build().iota(x.size(time_axis)), time_axis, x.rank());
  const auto source = [](Expr step, Expr length) {
    return choose(less(step, length), (length - 1) - step, step);
  };
  const Range range = time.range().hull(Range::between(0, lengths.range().high - 1));
  return gather_elements(x, broadcast_to(join(time, lengths, ElementType::Int64, source, range), x.shape()),
                         time_axis);
}

}  // namespace

void register_indexing(Registry& registry) {
  constexpr std::string_view kReads = "A run-time index out of range reads zeros";
  constexpr std::string_view kWrites = "A run-time index out of range writes nothing";
  registry.add("Gather", gather_along_axis, kReads);
  registry.add(
      "GatherElements",
      [](Context& op) { return gather_elements(op.input(0), op.input(1), op.integer("axis")); }, kReads);
  registry.add(
      "GatherND",
      [](Context& op) { return gather_nd(op.input(0), op.input(1), op.integer("batch_dims", 0)); }, kReads);
  registry.add("Scatter", scatter_along_axis, kWrites);
  registry.add("ScatterElements", scatter_along_axis, kWrites);
  registry.add("ScatterND", scatter_slices, kWrites);
  registry.add("TensorScatter", tensor_scatter, kWrites);
  registry.add("ReverseSequence", reverse_sequence);
}

}  // namespace onnx2expr::ops
