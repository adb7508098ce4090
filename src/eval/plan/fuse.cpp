#include "eval/plan/fuse.hpp"

#include <algorithm>

#include "eval/kernels/cellwise.hpp"

namespace onnx2expr::eval {
namespace {

constexpr std::size_t kUnused = SIZE_MAX;
constexpr std::size_t kAlone = SIZE_MAX - 1;

bool reads_cell_for_cell(const Node& user, const Operand& operand, const Node& node) {
  if (user.kind != Node::Kind::Cellwise || node.kind != Node::Kind::Cellwise) return false;
  if (operand.offset != 0 || user.shape != node.shape) return false;
  std::int64_t stride = node.cells;
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
    stride /= node.shape[axis];
    if (operand.strides[axis] != stride) return false;
  }
  return true;
}

/// The nodes of one kernel, last first, and what they read from outside it.
struct Group {
  std::vector<NodeId> members;
  std::vector<const Operand*> inputs;
};

auto find_input(const std::vector<const Operand*>& inputs, const Operand& operand) {
  return std::ranges::find_if(inputs, [&](const Operand* input) { return *input == operand; });
}

void join(const Graph& graph, Group& group, NodeId id) {
  group.members.push_back(id);
  if (graph[id].kind != Node::Kind::Cellwise) return;
  std::erase_if(group.inputs, [&](const Operand* input) { return input->node == id; });
  for (const Operand& operand : graph[id].operands) {
    const bool is_number = graph[operand.node].kind == Node::Kind::Number;
    if (!is_number && find_input(group.inputs, operand) == group.inputs.end())
      group.inputs.push_back(&operand);
  }
}

Argument argument_for(const Graph& graph, const Group& group, const Operand& operand) {
  const Node& node = graph[operand.node];
  if (node.kind == Node::Kind::Number) return {Argument::Kind::Number, 0, node.number};
  if (const auto input = find_input(group.inputs, operand); input != group.inputs.end()) {
    return {Argument::Kind::Input, static_cast<std::size_t>(input - group.inputs.begin())};
  }
  const auto member = std::ranges::find(group.members, operand.node);
  return {Argument::Kind::Term, static_cast<std::size_t>(group.members.end() - member - 1)};
}

Task task_for(const Graph& graph, const Group& group) {
  const NodeId id = group.members.front();
  const Node& node = graph[id];
  if (node.kind != Node::Kind::Cellwise) return {id, node.operands, node.writes};

  CellwiseKernel::Spec spec{node.type == ElementType::Double, {}, Nest(group.inputs.size())};
  spec.formula.reserve(group.members.size());
  for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
    Term& term = spec.formula.emplace_back(graph[*member].operation);
    std::ranges::transform(graph[*member].operands, term.arguments.begin(),
                           [&](const Operand& operand) { return argument_for(graph, group, operand); });
  }
  std::vector<std::int64_t> strides(group.inputs.size());
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
    std::ranges::transform(group.inputs, strides.begin(),
                           [&](const Operand* in) { return in->strides[axis]; });
    spec.nest.add(node.shape[axis], strides);
  }
  Task task{id, {}, {{configure<CellwiseKernel>(std::move(spec))}}};
  for (const Operand* input : group.inputs) task.inputs.push_back({input->node, input->offset});
  return task;
}

}  // namespace

std::vector<Task> fuse(const Graph& graph, std::span<const NodeId> nodes, std::span<const NodeId> results) {
  std::vector<Group> groups;
  // For each node, the one group that its users so far are in.
  std::vector<std::size_t> user_group(nodes.size(), kUnused);
  for (std::size_t at = nodes.size(); at-- > 0;) {
    const Node& node = graph[nodes[at]];
    std::size_t group = user_group[at];
    const bool joins = group < kAlone && !std::ranges::binary_search(results, nodes[at]) &&
                       groups[group].members.size() < kMaxTerms &&
                       groups[group].inputs.size() - 1 + node.operands.size() <= kMaxFormulaInputs;
    if (!joins) {
      group = groups.size();
      groups.emplace_back();
    }
    join(graph, groups[group], nodes[at]);
    for (const Operand& operand : node.operands) {
      const auto found = std::ranges::lower_bound(nodes, operand.node);
      if (found == nodes.end() || *found != operand.node) continue;
      std::size_t& users = user_group[static_cast<std::size_t>(found - nodes.begin())];
      const bool agrees = users == kUnused || users == group;
      users = agrees && reads_cell_for_cell(node, operand, graph[operand.node]) ? group : kAlone;
    }
  }
  std::vector<Task> tasks;
  tasks.reserve(groups.size());
  for (auto group = groups.rbegin(); group != groups.rend(); ++group)
    tasks.push_back(task_for(graph, *group));
  return tasks;
}

}  // namespace onnx2expr::eval
