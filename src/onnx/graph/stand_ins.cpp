#include "onnx/graph/stand_ins.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "onnx/graph/domains.hpp"
#include "onnx/load/graph_draft.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::graph {
namespace {

/// With the sizes and the pins that it is compiled for.
load::Graph frozen(load::Graph graph, const InputShapes& shapes, const LazyGraph& operations) {
  graph.initializers.insert(shapes.pins.begin(), shapes.pins.end());
  std::erase_if(graph.inputs, [&](const load::ValueInfo& input) { return shapes.pins.contains(input.name); });
  for (load::ValueInfo& input : graph.inputs) {
    if (const Value* value = operations.lowered(input.name))
      input = load::declaration_of(input.name, value->type(), value->shape());
  }
  return graph;
}

std::vector<const load::Node*> needed_nodes(const load::Graph& graph) {
  std::unordered_set<std::string> needed(std::from_range, names_of(graph.outputs));
  std::vector<const load::Node*> nodes;
  for (const load::Node& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); }))
      continue;
    needed.insert_range(node.reads());
    needed.erase("");
    nodes.push_back(&node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

/// onnx() has no limit on the turns of a loop, for one.
bool fails(const load::Node& node, LazyGraph& operations) {
  const auto is_named = [](const std::string& name) { return !name.empty(); };
  try {
    return operations.demand(*std::ranges::find_if(node.outputs, is_named)).failure.has_value();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Limit) throw;
    const Failure failure = operations.workspace().obstacles.add(error.kind(), error.what());
    for (const std::string& output : node.outputs) operations.bind(output, {.failure = failure});
    return true;
  }
}

Value stand_in(const Description& described, const Shape& shape, Builder& builder) {
  const Range range = input_range(described.element_type);
  const ir::Type type = ir::Type::positional(cell_type(described.element_type, range), shape);
  const Expr feature = builder.pool().feature(text("opaque({})", builder.pool().size()), type);
  return builder.wrap(described.element_type, feature, range);
}

}  // namespace

std::vector<Expr> lower_past_obstacles(const load::Graph& graph, const InputShapes& shapes,
                                       const Describe& describe, LazyGraph& operations, Lowered& lowered) {
  std::vector<Expr> read;
  // An opaque constant goes to onnx() with its readers.
  std::unordered_set<std::string> varying;
  const auto varies = [&](const std::string& name) {
    const Value* value = operations.lowered(name);
    return value != nullptr ? !value->is_constant() : varying.contains(name);
  };
  for (const load::Node* node : needed_nodes(graph)) {
    const std::vector<std::string> reads = node->reads();
    const bool has_failed = fails(*node, operations);
    if (std::ranges::none_of(reads, varies)) continue;
    varying.insert_range(node->outputs);
    if (!has_failed) continue;
    if (lowered.opaque_nodes.empty()) lowered.descriptions = describe(frozen(graph, shapes, operations));
    lowered.opaque_nodes.insert(node);
    for (const std::string& name : reads) {
      const Value* value = operations.lowered(name);
      if (value != nullptr && !value->empty() && !has_variable_axis(value->shape()))
        read.push_back(value->expr());
    }
    for (const std::string& output : node->outputs) {
      const auto found = lowered.descriptions.find(output);
      if (found == lowered.descriptions.end() || found->second.element_type == ElementType::String) continue;
      if (const std::optional<Shape>& shape = found->second.shape; shape && cell_count(*shape) > 0)
        operations.bind(output, {stand_in(found->second, *shape, operations.workspace().builder)});
    }
  }
  return read;
}

}  // namespace onnx2expr::graph
