#include "onnx/ops/family.hpp"
#include "onnx/ops/nn/activations.hpp"

namespace onnx2expr::ops {
namespace {

enum Input : std::uint8_t { kX, kW, kR, kBias, kLengths, kInitialState, kPeepholes = 7 };

Value times_transposed(const Value& x, const Value& weights) { return matmul(x, transpose(weights, {1, 0})); }

/// One direction of a layer.
struct Cell {
  const Context& op;
  int direction;
  std::int64_t hidden;
  std::vector<Activation> activations;
  /// [gates * hidden, hidden]
  Value recurrence;
  /// The part of the bias that cannot join the projected input; absent if all of it can.
  Value recurrent_bias;

  Value activate(int which, const Value& x) const {
    return activations[which](op.has("clip") ? clip(x, -op.number("clip"), op.number("clip")) : x);
  }
  /// Some of the gates that lie side by side along the last axis.
  Value gate(const Value& all, int first, int count = 1) const {
    return slice(all, -1, first * hidden, (first + count) * hidden);
  }
  /// The hidden state times the weights of some gates.
  Value recall(const Value& h, int first, int count) const {
    const auto rows = [&](const Value& all) {
      return slice(all, 0, first * hidden, (first + count) * hidden);
    };
    return plus_optional(times_transposed(h, rows(recurrence)),
                         recurrent_bias ? rows(recurrent_bias) : Value());
  }
};

/// Each takes the projected input and the states, with the hidden state first, and gives the next states.
Values rnn_step(const Cell& cell, const Value& input, const Values& states) {
  return {cell.activate(0, input + cell.recall(states[0], 0, 1))};
}

Values gru_step(const Cell& cell, const Value& input, const Values& states) {
  enum Gate : std::uint8_t { kUpdate, kReset, kCandidate };
  const Value& h = states[0];
  const bool resets_product = cell.op.flag("linear_before_reset");
  const Value product = cell.recall(h, 0, resets_product ? 3 : 2);
  const Value gates = cell.activate(0, cell.gate(input, kUpdate, 2) + cell.gate(product, kUpdate, 2));
  const Value update = cell.gate(gates, kUpdate);
  const Value reset = cell.gate(gates, kReset);
  const Value kept =
      resets_product ? reset * cell.gate(product, kCandidate) : cell.recall(reset * h, kCandidate, 1);
  const Value candidate = cell.activate(1, cell.gate(input, kCandidate) + kept);
  return {(1 - update) * candidate + update * h};
}

Values lstm_step(const Cell& cell, const Value& input, const Values& states) {
  enum Gate : std::uint8_t { kIn, kOut, kForget, kCandidate };
  const Value totals = input + cell.recall(states[0], 0, 4);
  const Value gates = cell.activate(0, cell.gate(totals, kIn, 3));
  const auto open = [&](Gate gate, const Value& memory) {
    if (!cell.op.has_input(kPeepholes)) return cell.gate(gates, gate);
    const Value peephole = cell.gate(take(cell.op.input(kPeepholes), 0, cell.direction), gate);
    return cell.activate(0, cell.gate(totals, gate) + peephole * memory);
  };
  const Value in = open(kIn, states[1]);
  const Value forget = cell.op.flag("input_forget") ? 1 - in : open(kForget, states[1]);
  const Value memory = forget * states[1] + in * cell.activate(1, cell.gate(totals, kCandidate));
  // As in ONNX Runtime, `clip` bounds the gates' inputs and not the memory.
  return {open(kOut, memory) * cell.activations[2](memory), memory};
}

struct Layer {
  int gate_count;
  int state_count;
  std::vector<std::string> default_activations;
  Values (*step)(const Cell&, const Value& input, const Values& states);
};

/// For each direction, whether it runs backward.
std::vector<bool> directions(const Context& op) {
  const std::string name = op.string("direction");
  // The schema of GRU's first version misspells its default.
  if (name == "forward" || name == "foward") return {false};
  if (name == "reverse") return {true};
  check(name == "bidirectional", "expected direction forward, reverse or bidirectional, found '{}'", name);
  return {false, true};
}

std::vector<Activation> activations_of(const Context& op, const Layer& layer, int direction) {
  const std::size_t count = layer.default_activations.size();
  const bool is_given = !op.strings("activations").empty();
  const std::vector<std::string>& names = is_given ? op.strings("activations") : layer.default_activations;
  const std::size_t end = is_given ? (direction + 1) * count : count;
  check(names.size() >= end, "expected {} activations for each direction, found {} in all", count,
        names.size());

  // Each list has entries only for the activations that take that parameter.
  std::array<std::span<const float>, 2> given{op.floats("activation_alpha"), op.floats("activation_beta")};
  std::vector<Activation> all;
  for (std::size_t position = 0; position < end; ++position) {
    Activation& activation = all.emplace_back(activation_named(names[position]));
    for (std::size_t i = 0; i < given.size(); ++i) activation.take_parameter(i, given[i]);
  }
  return {all.end() - static_cast<std::ptrdiff_t>(count), all.end()};
}

/// Between the node's layout and the one with the batch second.
Value batch_second(const Context& op, const Value& x) { return op.flag("layout") ? swap_axes(x, 0, 1) : x; }

void check_shapes(const Context& op, const Layer& layer, const Value& x, std::int64_t direction_count) {
  const std::int64_t hidden = op.integer("hidden_size", expect_rank(op.input(kR), "R", 3).size(2));
  check(hidden == op.input(kR).size(2), "expected hidden_size {}, as R has, found {}", op.input(kR).size(2),
        hidden);
  const std::int64_t rows = layer.gate_count * hidden;
  expect_shape(op.input(kW), "W", {direction_count, rows, x.size(2)});
  expect_shape(op.input(kR), "R", {direction_count, rows, hidden});
  if (op.has_input(kBias)) expect_shape(op.input(kBias), "B", {direction_count, 2 * rows});
  if (op.has_input(kLengths)) expect_shape(op.input(kLengths), "sequence_lens", {x.size(1)});
  if (op.has_input(kPeepholes)) expect_shape(op.input(kPeepholes), "P", {direction_count, 3 * hidden});
  check(x.size(0) > 0, "expected at least one step, found X of shape {}", to_string(op.input(kX).shape()));
  check_unrolled_steps(x.size(0));
}

/// The input of every step times W, with the biases, as [step, batch, gates * hidden].
Value project(Cell& cell, const Value& x) {
  Value product = times_transposed(x, take(cell.op.input(kW), 0, cell.direction));
  if (!cell.op.has_input(kBias)) return product;
  const std::int64_t rows = product.size(2);
  const Values biases = split(take(cell.op.input(kBias), 0, cell.direction), 0, {rows, rows});
  if (!cell.op.flag("linear_before_reset")) return product + (biases[0] + biases[1]);
  cell.recurrent_bias = biases[1];
  return product + biases[0];
}

Value initial_state(const Cell& cell, int state, const Value& x) {
  const Shape shape{x.size(1), cell.hidden};
  if (!cell.op.has_input(kInitialState + state)) return cell.op.build().full(x.type(), shape, 0);
  const Value all =
      batch_second(cell.op, expect_rank(cell.op.input(kInitialState + state), "an initial state", 3));
  return expect_shape(take(all, 0, cell.direction), "each direction's initial state", shape);
}

/// The hidden state of every step as [step, batch, hidden], and then the last states.
Values unroll(const Layer& layer, Cell cell, const Value& x, bool is_backward) {
  const Value projected = project(cell, x);
  const Value lengths = cell.op.has_input(kLengths) ? along(cell.op.input(kLengths), 0, 2) : Value();
  const auto if_within = [&](std::int64_t step, const Value& inside, const Operand& outside) {
    return lengths ? select(lengths > static_cast<double>(step), inside, outside) : inside;
  };
  Values states;
  for (int state = 0; state < layer.state_count; ++state) states.push_back(initial_state(cell, state, x));

  Values outputs(x.size(0));
  for (std::int64_t done = 0; done < x.size(0); ++done) {
    const std::int64_t step = is_backward ? x.size(0) - 1 - done : done;
    const Values next = layer.step(cell, take(projected, 0, step), states);
    for (int state = 0; state < layer.state_count; ++state)
      states[state] = if_within(step, next[state], states[state]);
    outputs[step] = if_within(step, states[0], 0);
  }
  // An empty sequence ends in zeros, as in ONNX Runtime.
  for (Value& state : states) state = if_within(0, state, 0);
  states.insert(states.begin(), stack(outputs, 0));
  return states;
}

Values lower_recurrent(const Context& op, const Layer& layer) {
  const Value x = batch_second(op, expect_rank(op.input(kX), "X", 3));
  const std::vector<bool> is_backward = directions(op);
  check_shapes(op, layer, x, std::ssize(is_backward));
  if (op.has_input(kLengths)) op.build().require(op.input(kLengths), 0, static_cast<double>(x.size(0)));

  std::vector<Values> by_direction(1 + layer.state_count);
  for (int direction = 0; direction < std::ssize(is_backward); ++direction) {
    const Value recurrence = take(op.input(kR), 0, direction);
    const Cell cell{op, direction, recurrence.size(1), activations_of(op, layer, direction), recurrence};
    const Values results = unroll(layer, cell, x, is_backward[direction]);
    for (std::size_t i = 0; i < results.size(); ++i) by_direction[i].push_back(results[i]);
  }
  const Value steps = stack(by_direction[0], 1);
  Values outputs{op.flag("layout") ? move_axis(steps, 2, 0) : steps};
  for (int state = 1; state <= layer.state_count; ++state) {
    outputs.push_back(batch_second(op, stack(by_direction[state], 0)));
  }
  return outputs;
}

}  // namespace

void register_recurrent(Registry& registry) {
  const std::string_view unrolled = "Unrolled, so the profile grows with the number of steps";
  registry.add("RNN", [](Context& op) { return lower_recurrent(op, {1, 1, {"Tanh"}, rnn_step}); }, unrolled);
  registry.add(
      "GRU", [](Context& op) { return lower_recurrent(op, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); },
      unrolled);
  registry.add(
      "LSTM", [](Context& op) { return lower_recurrent(op, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); },
      unrolled);
}

}  // namespace onnx2expr::ops
