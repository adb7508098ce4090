#include "onnx/load/model.hpp"

#include <ranges>
#include <unordered_map>
#include <utility>

#include "tensor/fail.hpp"

namespace onnx2expr::load {
namespace {

/// Stands for the producer of an input or an initializer.
constexpr std::size_t kGiven = -1;

using Producers = std::unordered_map<std::string_view, std::size_t>;
/// For each node, the nodes whose values it reads.
using Dependencies = std::vector<std::vector<std::size_t>>;

Producers find_producers(const Graph& graph) {
  Producers producers;
  const auto describe = [&](std::size_t producer) {
    return producer == kGiven ? "an input or initializer" : text("node '{}'", graph.nodes[producer].name);
  };
  const auto define = [&](const std::string& value, std::size_t producer) {
    const auto [earlier, is_new] = producers.emplace(value, producer);
    if (!is_new) {
      fail(ErrorKind::BadModel, "value '{}' must be defined once, but both {} and {} define it", value,
           describe(earlier->second), describe(producer));
    }
  };
  for (const ValueInfo& input : graph.inputs) define(input.name, kGiven);
  for (const auto& [name, value] : graph.initializers) define(name, kGiven);
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string& output : graph.nodes[node].outputs) {
      if (!output.empty()) define(output, node);
    }
  }
  return producers;
}

std::vector<std::size_t> dependency_order(const Graph& graph, const Dependencies& dependencies) {
  enum class State : std::uint8_t { New, Open, Placed };
  std::vector<State> states(dependencies.size(), State::New);
  std::vector<std::size_t> next_dependency(dependencies.size(), 0);
  std::vector<std::size_t> order;
  for (std::size_t root = 0; root < dependencies.size(); ++root) {
    if (states[root] != State::New) continue;
    for (std::vector<std::size_t> stack{root}; !stack.empty();) {
      const std::size_t node = stack.back();
      states[node] = State::Open;
      if (next_dependency[node] == dependencies[node].size()) {
        states[node] = State::Placed;
        order.push_back(node);
        stack.pop_back();
        continue;
      }
      const std::size_t dependency = dependencies[node][next_dependency[node]++];
      if (states[dependency] == State::Open) {
        fail(ErrorKind::BadModel,
             "the graph has a cycle: node '{}' reads from node '{}', which depends on it",
             graph.nodes[node].name, graph.nodes[dependency].name);
      }
      if (states[dependency] == State::New) stack.push_back(dependency);
    }
  }
  return order;
}

}  // namespace

std::vector<const Graph*> Node::subgraphs() const {
  std::vector<const Graph*> graphs;
  for (const auto& [attribute_name, value] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value)) graphs.push_back(graph->get());
  }
  return graphs;
}

std::vector<std::string> Node::reads() const {
  std::vector<std::string> names = inputs;
  std::erase(names, "");
  for (const Graph* graph : subgraphs()) names.append_range(graph->captures | std::views::keys);
  return names;
}

void sort_nodes(Graph& graph) {
  const Producers producers = find_producers(graph);
  std::map<std::string, std::string>& captures = graph.captures;
  Dependencies dependencies(graph.nodes.size());
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    const auto depend_on = [&](const std::string& value) {
      const auto producer = producers.find(value);
      if (producer != producers.end() && producer->second != kGiven) {
        dependencies[position].push_back(producer->second);
      }
      return producer != producers.end();
    };
    for (const std::string& input : node.inputs) {
      if (!input.empty() && !depend_on(input)) captures.emplace(input, text("node '{}'", node.name));
    }
    for (const Graph* subgraph : node.subgraphs()) {
      for (const auto& [value, reader] : subgraph->captures) {
        if (!depend_on(value)) captures.emplace(value, reader);
      }
    }
  }
  for (const ValueInfo& output : graph.outputs) {
    if (!producers.contains(output.name)) captures.emplace(output.name, "an output");
  }

  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  for (const std::size_t node : dependency_order(graph, dependencies)) {
    sorted.push_back(std::move(graph.nodes[node]));
  }
  graph.nodes = std::move(sorted);
}

}  // namespace onnx2expr::load
