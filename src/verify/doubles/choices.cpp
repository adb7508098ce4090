#include <algorithm>
#include <ranges>

#include "onnx2expr/error.hpp"
#include "verify/doubles/draft.hpp"
#include "verify/survey.hpp"
#include "verify/variants.hpp"

// Which nodes stay in the model's own types, and which can run in doubles.
namespace onnx2expr::verify {
namespace {

using load::Node;

bool could_widen(const Node& node, const Draft& values) {
  const auto is_plain = [&](const Name& name) { return name.empty() || values.is_tensor(name); };
  // A normalization keeps its statistics in a type of its own choice, whatever its operands' is.
  return node.domain != "ai.onnx.ml" && !node.op_type.contains("Normalization") && node.subgraphs().empty() &&
         std::ranges::all_of(node.inputs, is_plain) &&
         std::ranges::any_of(node.inputs, [&](const Name& name) { return values.is_narrow(name); });
}

/// Each engine gives the same bits for these.
bool is_same_everywhere(const Node& node) {
  return is_one_of(node, {"Add", "Sub", "Mul", "Div", "Abs", "Floor", "Ceil", "Less", "LessOrEqual", "Equal",
                          "Where", "Concat", "Gather", "Reshape", "Identity"});
}

/// The operator, with the modes that may choose another kernel for it.
std::string kind_of(const Node& node) {
  std::string kind = node.domain + "." + node.op_type;
  for (const auto& [name, value] : node.attributes) {
    if (const auto* mode = std::get_if<std::string>(&value)) kind += " " + *mode;
  }
  return kind;
}

bool runs_in_doubles(const Node& node, const load::Graph& graph, const NamedTensors& operands) {
  load::Graph trial{.outputs = {{.name = node.outputs.front()}}, .nodes = {node}};
  if (node.outputs.front().empty()) trial.outputs = {{.name = std::ranges::max(node.outputs)}};
  for (const Name& name : node.reads()) {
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

std::set<const Node*> exact_nodes(const load::Graph& graph, const Draft& values) {
  std::set<const Node*> exact;
  const std::set<Name> read_by_trees = values_behind(graph, is_tree);
  std::set<Name> read_by_sizes;
  for (const Node& node : graph.nodes | std::views::reverse) {
    const auto gives = [&](const auto& test) { return std::ranges::any_of(node.outputs, test); };
    const bool feeds_trees = gives([&](const Name& name) { return read_by_trees.contains(name); });
    const bool is_constant = !gives([&](const Name& name) { return values.varies(name); });
    const bool is_size =
        is_constant && (!gives([&](const Name& name) { return values.is_real(name); }) ||
                        gives([&](const Name& name) { return read_by_sizes.contains(name); }));
    if (is_size || is_one_of(node, {"Resize", "Upsample", "Range"})) read_by_sizes.insert_range(node.reads());
    const bool sums = is_tree(node) || node.op_type.starts_with("SVM") ||
                      node.op_type.starts_with("Linear") || node.op_type == "Normalizer";
    if (is_size || (node.domain == "ai.onnx.ml" && !sums) ||
        is_one_of(node, {"Cast", "CastLike", "BitCast", "Constant", "ConstantOfShape", "Range"}) ||
        (feeds_trees && is_same_everywhere(node))) {
      exact.insert(&node);
    }
  }
  return exact;
}

std::set<const Node*> nodes_with_doubles(const load::Graph& graph, const Draft& values,
                                         const std::set<const Node*>& exact, const NamedTensors& inputs) {
  std::map<std::string, std::vector<const Node*>> by_kind;
  for (const Node& node : graph.nodes) {
    if (!exact.contains(&node) && could_widen(node, values)) by_kind[kind_of(node)].push_back(&node);
  }
  std::set<Name> computed;
  for (const auto& [kind, nodes] : by_kind) computed.insert_range(nodes.front()->reads());
  std::erase_if(computed,
                [&](const Name& name) { return inputs.contains(name) || graph.initializers.contains(name); });
  const NamedTensors operands = values_in(graph, {computed.begin(), computed.end()}, inputs);
  std::set<const Node*> runnable;
  for (const auto& [kind, nodes] : by_kind) {
    if (runs_in_doubles(*nodes.front(), graph, operands)) runnable.insert_range(nodes);
  }
  return runnable;
}

}  // namespace onnx2expr::verify
