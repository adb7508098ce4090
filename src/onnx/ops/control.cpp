#include <algorithm>
#include <limits>

#include "onnx/builder/selections.hpp"
#include "onnx/builder/wide.hpp"
#include "onnx/graph/obstacles.hpp"
#include "onnx/ops/family.hpp"
#include "onnx/ops/row_filter.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::ops {
namespace {

/// One of two whole values, by a scalar that is known only at run time. Vespa computes only that one.
Value either(const Value& condition, const Value& first, const Value& second) {
  constexpr std::string_view kRemedy =
      "Make the condition known at compile time, or give both cases one shape";
  Builder& build = condition.builder();
  if (!first && !second) return first;
  if (!first || !second || first.is_sequence() != second.is_sequence())
    unsupported("a run-time condition decides what kind of value it gives. {}", kRemedy);
  if (first.is_sequence()) {
    if (first.items().size() != second.items().size())
      unsupported("a run-time condition decides the length of a sequence. {}", kRemedy);
    Values items;
    for (std::size_t i = 0; i < first.items().size(); ++i)
      items.push_back(either(condition, first.items()[i], second.items()[i]));
    return build.sequence(items);
  }
  if (first.shape() != second.shape() || has_selection(first)) {
    const auto both = in_common_slots(first, second, std::bind_front(either, condition));
    if (both) return with_shape(either(condition, both->first, both->second), both->shape);
    unsupported("a run-time condition decides between the shapes {} and {}. {}", to_string(first.shape()),
                to_string(second.shape()), kRemedy);
  }
  check(first.type() == second.type(), "its cases must give one element type, but give {} and {}",
        to_string(first.type()), to_string(second.type()));
  if (first.wide() != nullptr || second.wide() != nullptr)
    return moved({first, second}, [&](const Values& plain) { return either(condition, plain[0], plain[1]); });
  if (first.empty() || first.compact() == second.compact()) return first;
  if (first.labels() != second.labels())
    return either(condition, hashed(first).with_labels({}), hashed(second).with_labels({}));
  const Range range = first.range().hull(second.range());
  const ir::CellType cell = cell_type(first.type(), range);
  const auto cells = [&](const Value& x) { return ir::cell_cast(spread(x, all_axes(x)), cell); };
  return first.with_expr(first.type(), ir::if_else(condition.expr(), cells(first), cells(second)), range)
      .with_labels(first.labels());
}

/// As a scalar, which is `uniform` if it is known at compile time.
Value as_condition(const Value& value) {
  check(value.size() == 1, "a condition must have one cell, but has shape {}", to_string(value.shape()));
  const Value scalar = cast(reshape(value, {}), ElementType::Bool);
  return scalar.is_constant() ? value.builder().constant(scalar.constant()) : scalar;
}

Values branch(Context& op) {
  const Value condition = as_condition(op.input(0));
  if (condition.uniform())
    return op.run(op.graph(condition.uniform() == 1.0 ? "then_branch" : "else_branch"), {});
  const std::size_t certain = op.build().requirements().size();
  auto [results, others] = op.run_both(op.graph("then_branch"), op.graph("else_branch"));
  op.build().doubt_requirements(certain);
  check(results.size() == others.size(), "its branches must give as many outputs, but give {} and {}",
        results.size(), others.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = either(condition, results[i], others[i]);
  return results;
}

void check_unrolled_size(std::int64_t turns, const load::Graph& body) {
  if (turns <= limits::kUnrolledNodes / (std::ssize(body.nodes) + 1)) return;
  fail(ErrorKind::Limit, "{} turns of {} nodes are past the limit of {} unrolled nodes. Give it fewer turns",
       turns, body.nodes.size(), limits::kUnrolledNodes);
}

/// One scan output from the value of each turn. With no turns, only the declaration tells what it is.
Value stacked(Builder& build, const Values& turns, const load::ValueInfo& declared, std::int64_t axis) {
  if (!turns.empty()) return stack(turns, axis);
  Shape shape;
  for (const load::DeclaredSize& size : declared.shape.value_or(std::vector<load::DeclaredSize>()))
    shape.push_back(size.size.value_or(0));
  shape.insert(shape.begin() + normalize_axis(axis, static_cast<int>(shape.size()) + 1), 0);
  return build.full(declared.element_type.value_or(ElementType::Float), shape, 0);
}

/// Exporters write a while loop with the largest integer as its count.
constexpr std::int64_t kEndless = std::numeric_limits<std::int32_t>::max();

/// ONNX Runtime gives the counter and the condition one axis if the body declares any.
Value as_declared(const Value& scalar, const load::Graph& body, std::size_t position) {
  const bool has_axis = position < body.inputs.size() &&
                        !body.inputs[position].shape.value_or(std::vector<load::DeclaredSize>()).empty();
  return has_axis ? reshape(scalar, {1}) : scalar;
}

/// At most so many turns. A run-time `count` may end them sooner.
Values unrolled(const Context& op, std::int64_t turns, const Value& count) {
  Builder& build = op.build();
  const load::Graph& body = op.graph("body");
  if (turns < kEndless) check_unrolled_size(turns, body);
  Values state;
  for (int position = 2; position < op.input_count(); ++position)
    state.push_back(op.optional_input(position));
  check(body.outputs.size() > state.size(),
        "its body must give a condition and {} carried values, but has {} outputs", state.size(),
        body.outputs.size());
  std::vector<Values> scans(body.outputs.size() - 1 - state.size());
  const Value always = build.scalar(ElementType::Bool, 1);
  Value goes_on = op.has_input(1) ? as_condition(op.input(1)) : always;
  Values turns_taken;
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    const Value counter = build.scalar(ElementType::Int64, static_cast<double>(turn));
    if (count) goes_on = goes_on.uniform() == 1.0 ? counter < count : logical_and(goes_on, counter < count);
    if (goes_on.uniform() == 0.0) break;
    // A run-time condition can only keep the carried values as they are, for a known number of turns.
    if (!goes_on.uniform() && turns >= kEndless) throw NotConstant{goes_on.expr()};
    if (!scans.empty()) turns_taken.push_back(goes_on);
    Values arguments{as_declared(counter, body, 0), as_declared(always, body, 1)};
    arguments.append_range(state);
    const std::size_t certain = build.requirements().size();
    const Values results = op.run(body, arguments);
    if (!goes_on.uniform()) build.doubt_requirements(certain);
    for (std::size_t i = 0; i < state.size(); ++i)
      state[i] = goes_on.uniform() ? results[1 + i] : either(goes_on, results[1 + i], state[i]);
    for (std::size_t i = 0; i < scans.size(); ++i) scans[i].push_back(results[1 + state.size() + i]);
    // With a count and no condition to start from, it is a plain for loop.
    if (op.has_input(0) && !op.has_input(1)) continue;
    goes_on = goes_on.uniform()
                  ? as_condition(results[0])
                  : either(goes_on, as_condition(results[0]), build.scalar(ElementType::Bool, 0));
  }
  const bool takes_all = turns_taken.empty() || turns_taken.back().uniform();
  for (const Values& scan : scans) {
    const Value all = stacked(build, scan, body.outputs[1 + state.size()], 0);
    state.push_back(takes_all ? all : compress(all, stack(turns_taken, 0), 0, true));
  }
  return state;
}

Values loop(Context& op) {
  if (Values listed = filtered_positions(op); !listed.empty()) return listed;
  if (!op.has_input(0)) return unrolled(op, kEndless, {});
  const Value count = op.input(0);
  if (count.is_constant() || count.range().high > limits::kUnrolledSteps)
    return unrolled(op, op.input_integer(0), {});
  try {
    return unrolled(op, static_cast<std::int64_t>(std::max(count.range().high, 0.0)), reshape(count, {}));
  } catch (const Failure&) {
    // The fault may lie in a turn that the model never takes.
    throw NotConstant{count.expr()};
  }
}

/// The entry of a per-input or per-output list, which is all zeros if it is missing.
std::int64_t entry(const Context& op, std::string_view name, std::size_t position) {
  const Integers& list = op.integers(name);
  check(list.empty() || position < list.size(), "attribute '{}' is too short, with {} numbers", name,
        list.size());
  return list.empty() ? 0 : list[position];
}

Values scan_once(const Context& op, const Values& inputs) {
  const load::Graph& body = op.graph("body");
  const std::int64_t scanned = op.integer("num_scan_inputs");
  check(scanned >= 1 && scanned <= std::ssize(inputs), "num_scan_inputs must be 1 to {}, but is {}",
        inputs.size(), scanned);
  Values state(inputs.begin(), inputs.end() - scanned);
  check(body.outputs.size() >= state.size(), "its body must give {} state values, but has {} outputs",
        state.size(), body.outputs.size());
  Values sources;
  for (const Value& input : std::span(inputs).last(scanned)) {
    const Value source = move_axis(input, entry(op, "scan_input_axes", sources.size()), 0);
    const bool backward =
        entry(op, op.opset() < 9 ? "directions" : "scan_input_directions", sources.size()) != 0;
    sources.push_back(backward ? flip(source, 0) : source);
    check(source.size(0) == sources[0].size(0),
          "the scanned axes must be equally long, but have {} and {} cells", sources[0].size(0),
          source.size(0));
  }
  check_unrolled_size(sources[0].size(0), body);
  std::vector<Values> scans(body.outputs.size() - state.size());
  for (std::int64_t turn = 0; turn < sources[0].size(0); ++turn) {
    Values arguments = state;
    for (const Value& source : sources) arguments.push_back(take(source, 0, turn));
    const Values results = op.run(body, arguments);
    std::copy_n(results.begin(), state.size(), state.begin());
    for (std::size_t i = 0; i < scans.size(); ++i) scans[i].push_back(results[state.size() + i]);
  }
  for (std::size_t i = 0; i < scans.size(); ++i) {
    if (entry(op, "scan_output_directions", i) != 0) std::ranges::reverse(scans[i]);
    state.push_back(
        stacked(op.build(), scans[i], body.outputs[state.size()], entry(op, "scan_output_axes", i)));
  }
  return state;
}

/// At opset 8 every value has a batch axis in front, and each row has its own length.
Values scan_batches(const Context& op) {
  const Values inputs = op.inputs(1);
  const std::int64_t states = std::ssize(inputs) - op.integer("num_scan_inputs");
  const std::int64_t longest = inputs.back().size(1);
  std::vector<Values> rows(op.graph("body").outputs.size());
  for (std::int64_t batch = 0; batch < inputs[0].size(0); ++batch) {
    const std::int64_t length =
        op.has_input(0) ? take(op.input(0), 0, batch).constant().to_int64s().at(0) : longest;
    Values row;
    for (const Value& input : inputs)
      row.push_back(std::ssize(row) < states ? take(input, 0, batch)
                                             : slice(take(input, 0, batch), 0, 0, length));
    const Values results = scan_once(op, row);
    for (std::int64_t i = 0; i < std::ssize(results); ++i)
      rows[i].push_back(i < states ? results[i] : pad_axis(results[i], 0, 0, longest - results[i].size(0)));
  }
  Values outputs;
  for (const Values& output : rows) outputs.push_back(stack(output, 0));
  return outputs;
}

}  // namespace

void register_control(Registry& registry) {
  registry.add("If", branch, "With a run-time condition, both branches must give the same ranks");
  registry.add("Loop", loop,
               "Unrolled. With a run-time condition or trip count, the trip count needs a bound");
  registry.add(
      "Scan", [](Context& op) { return op.opset() < 9 ? scan_batches(op) : scan_once(op, op.inputs()); },
      "Unrolled");
}

}  // namespace onnx2expr::ops
