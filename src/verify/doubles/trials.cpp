#include "verify/doubles/trials.hpp"

#include <algorithm>
#include <ranges>

#include "onnx2expr/error.hpp"
#include "verify/survey.hpp"
#include "verify/variants.hpp"

namespace onnx2expr::verify {
namespace {

using load::Node;
using Name = std::string;

bool runs_in_doubles(const Node& node, const load::Graph& graph, const NamedTensors& operands) {
  load::Graph trial{.outputs = {{.name = node.outputs.front()}}, .nodes = {node}};
  if (node.outputs.front().empty()) trial.outputs = {{.name = std::ranges::max(node.outputs)}};
  for (const Name& name : node.inputs) {
    if (name.empty()) continue;
    const Tensor& value =
        operands.contains(name) ? operands.at(name) : std::get<Tensor>(graph.initializers.at(name));
    trial.initializers[name] = is_floating(value.element_type()) ? value.cast(ElementType::Double) : value;
  }
  try {
    OnnxRuntime(model_of(std::move(trial))).run({});
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::string kind_of(const Node& node) {
  std::string kind = node.domain + "." + node.op_type;
  for (const auto& [name, value] : node.attributes) {
    if (const auto* mode = std::get_if<std::string>(&value)) kind += " " + *mode;
  }
  return kind;
}

std::set<std::string> operators_with_doubles(const load::Graph& graph, const std::vector<const Node*>& nodes,
                                             NamedTensors operands) {
  std::map<std::string, const Node*> examples;
  std::set<Name> computed;
  for (const Node* node : nodes) {
    if (examples.emplace(kind_of(*node), node).second) collect_reads(*node, computed);
  }
  std::erase_if(computed, [&](const Name& name) {
    return name.empty() || operands.contains(name) || graph.initializers.contains(name);
  });
  if (!computed.empty()) {
    const std::vector<Name> names(computed.begin(), computed.end());
    const std::vector<Tensor> results = exposing(graph, names).run(operands);
    for (const auto& [name, result] : std::views::zip(names, results)) operands[name] = result;
  }
  std::set<std::string> operators;
  for (const auto& [name, node] : examples) {
    if (runs_in_doubles(*node, graph, operands)) operators.insert(name);
  }
  return operators;
}

}  // namespace onnx2expr::verify
