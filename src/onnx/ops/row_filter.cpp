#include "onnx/ops/row_filter.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

namespace onnx2expr::ops {
namespace {

/// On a vector of counters, each of these gives what it would for each counter alone.
constexpr auto kCellwise =
    std::to_array<std::string_view>({"Cast", "CastLike", "Constant", "Equal", "Gather", "Identity", "Not"});

const load::Node* producer_of(const load::Graph& graph, const std::string& value, std::string_view op_type) {
  const auto node = std::ranges::find_if(
      graph.nodes, [&](const load::Node& own) { return std::ranges::contains(own.outputs, value); });
  return node != graph.nodes.end() && node->op_type == op_type ? &*node : nullptr;
}

/// Whether the If adds the counter to the list, or else leaves the list as it is.
bool appends(const load::Node& choice, const std::string& list, const std::string& counter) {
  const auto last_of = [&](std::string_view name, std::string_view op_type) {
    const auto branch = choice.attribute<std::shared_ptr<const load::Graph>>(name);
    const load::Node* last = branch && branch->outputs.size() == 1
                                 ? producer_of(*branch, branch->outputs[0].name, op_type)
                                 : nullptr;
    return std::pair(branch,
                     last != nullptr && !last->inputs.empty() && last->inputs[0] == list ? last : nullptr);
  };
  const auto [taken, concat] = last_of("then_branch", "Concat");
  if (concat == nullptr || concat->inputs.size() != 2 || last_of("else_branch", "Identity").second == nullptr)
    return false;
  const load::Node* added = producer_of(*taken, concat->inputs[1], "Reshape");
  return added != nullptr && !added->inputs.empty() && added->inputs[0] == counter;
}

/// Whether only such operators lead to the value within the body.
bool is_cellwise(const load::Graph& body, const std::string& value) {
  std::set<std::string> needed{value};
  for (const load::Node& node : std::views::reverse(body.nodes)) {
    if (std::ranges::none_of(node.outputs,
                             [&](const std::string& output) { return needed.contains(output); }))
      continue;
    if (!std::ranges::contains(kCellwise, node.op_type)) return false;
    needed.insert_range(node.inputs);
  }
  return true;
}

}  // namespace

Values filtered_positions(const Context& op) {
  const load::Graph& body = op.graph("body");
  if (op.input_count() != 4 || op.has_input(0) || !op.has_input(1) || body.inputs.size() != 4 ||
      body.outputs.size() != 3)
    return {};
  const std::string& counter = body.inputs[2].name;
  const load::Node* test = producer_of(body, body.outputs[0].name, "Less");
  const load::Node* step = producer_of(body, body.outputs[1].name, "Add");
  const load::Node* choice = producer_of(body, body.outputs[2].name, "If");
  if (test == nullptr || step == nullptr || choice == nullptr || test->inputs.size() != 2 ||
      step->inputs.size() != 2 || choice->inputs.size() != 1 || test->inputs[0] != body.outputs[1].name ||
      step->inputs[0] != counter || !appends(*choice, body.inputs[3].name, counter) ||
      !is_cellwise(body, choice->inputs[0])) {
    return {};
  }
  const auto value_of = [&](const std::string& name, const Value& position) {
    load::Graph part = body;
    part.outputs = {{.name = name}};
    return op.run(part, {position, op.input(1), position, op.input(3)})[0];
  };
  const Value start = op.input(2);
  if (start.uniform() != 0.0 || start.rank() > 0 || !op.input(3).empty() || op.input(1).is_constant())
    return {};
  const Value end = value_of(test->inputs[1], start);
  if (end.rank() > 0 || !op.build().axes().reads_only_lengths(end.expr()) ||
      value_of(step->inputs[1], start).uniform() != 1.0 || op.input(1).expr() != (start < end).expr()) {
    return {};
  }
  const std::int64_t size = sizes_in(end)[0];
  const Value is_picked = is_variable(size) ? value_of(choice->inputs[0], op.build().iota(size)) : Value();
  if (!is_picked || is_picked.shape() != Shape{size}) return {};
  return {end, positions_where(is_picked)};
}

}  // namespace onnx2expr::ops
