#include <algorithm>

#include "onnx/ops/family.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::ops {
namespace {

Values items(const Context& op) { return op.optional_input(0).items(); }

/// A position among `count` items, which may count from the end. `last` is the highest allowed, and the
/// default.
std::int64_t position_in(const Context& op, int input, std::int64_t count, std::int64_t last) {
  const std::int64_t position = op.has_input(input) ? op.input_integer(input) : last;
  check(position >= -count && position <= last, "position {} is out of range for a sequence of {} tensors",
        position, count);
  return position < 0 ? position + count : position;
}

Value sequence_at(Context& op) {
  const Values all = items(op);
  const bool is_uniform =
      std::ranges::all_of(all, [&](const Value& item) { return item.shape() == all[0].shape(); });
  if (is_uniform && !op.input(1).is_constant()) return gather(stack(all, 0), reshape(op.input(1), {}));
  return all[position_in(op, 1, std::ssize(all), std::ssize(all) - 1)];
}

Value sequence_insert(Context& op) {
  Values all = items(op);
  all.insert(all.begin() + position_in(op, 2, std::ssize(all), std::ssize(all)), op.input(1));
  return op.build().sequence(std::move(all));
}

Value sequence_erase(Context& op) {
  Values all = items(op);
  all.erase(all.begin() + position_in(op, 1, std::ssize(all), std::ssize(all) - 1));
  return op.build().sequence(std::move(all));
}

Value split_to_sequence(Context& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.integer("axis"));
  if (op.has_input(1) && op.input(1).rank() > 0)
    return op.build().sequence(split(x, axis, op.input_integers(1)));
  const std::int64_t step = op.has_input(1) ? op.input_integer(1) : 1;
  check(step > 0, "split must be positive, but is {}", step);
  if (x.size(axis) / step > limits::kUnrolledNodes)
    fail(ErrorKind::Limit, "the sequence is past the limit of {} tensors. Give its input a smaller size",
         limits::kUnrolledNodes);
  const bool keeps_axis = op.has_input(1) || op.flag("keepdims");
  Values parts;
  for (std::int64_t start = 0; start < x.size(axis); start += step)
    parts.push_back(keeps_axis ? slice(x, axis, start, start + step) : take(x, axis, start));
  return op.build().sequence(std::move(parts));
}

Value concat_from_sequence(Context& op) {
  const std::int64_t axis = op.integer("axis");
  return op.flag("new_axis") ? stack(items(op), axis) : concat(items(op), axis);
}

Values sequence_map(Context& op) {
  const std::size_t count = items(op).size();
  std::vector<Values> columns(op.graph("body").outputs.size());
  for (std::size_t item = 0; item < count; ++item) {
    Values arguments;
    for (int position = 0; position < op.input_count(); ++position) {
      const Value input = op.optional_input(position);
      check(!input.is_sequence() || input.items().size() == count, "its sequences must be equally long");
      arguments.push_back(input.is_sequence() ? input.items()[item] : input);
    }
    const Values results = op.run(op.graph("body"), arguments);
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(results[i]);
  }
  Values outputs;
  for (Values& column : columns) outputs.push_back(op.build().sequence(std::move(column)));
  return outputs;
}

Value optional_get_element(Context& op) {
  check(static_cast<bool>(op.optional_input(0)), "the optional is empty");
  return op.optional_input(0);
}

}  // namespace

void register_sequences(Registry& registry) {
  registry.add("SequenceEmpty", [](Context& op) { return op.build().sequence({}); });
  registry.add("SequenceConstruct", [](Context& op) { return op.build().sequence(op.inputs()); });
  registry.add("SequenceLength", [](Context& op) {
    return op.build().scalar(ElementType::Int64, static_cast<double>(items(op).size()));
  });
  registry.add("SequenceAt", sequence_at, "A run-time position needs tensors of one shape");
  registry.add("SequenceInsert", sequence_insert);
  registry.add("SequenceErase", sequence_erase);
  registry.add("SequenceMap", sequence_map);
  registry.add("SplitToSequence", split_to_sequence);
  registry.add("ConcatFromSequence", concat_from_sequence);
  registry.add("Optional", [](Context& op) { return op.optional_input(0); });
  registry.add("OptionalHasElement", [](Context& op) {
    return op.build().scalar(ElementType::Bool, op.optional_input(0) ? 1 : 0);
  });
  registry.add("OptionalGetElement", optional_get_element);
}

}  // namespace onnx2expr::ops
