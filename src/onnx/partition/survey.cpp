#include "onnx/partition/survey.hpp"

#include <algorithm>
#include <ranges>

#include "onnx/partition/runtime_cost.hpp"
#include "onnx/partition/stable_forms.hpp"

namespace onnx2expr::partition {
namespace {

bool is_portable(const graph::LoweredValue& value) {
  const ir::Output& output = value.output;
  if (!output.value || !value.is_exact || output.element_type == ElementType::String ||
      output.shape.size() > kMostAxes || variable_axis(output.shape) >= 0 || !output.value.type().is_dense())
    return false;
  // A ZipMap's table is ours alone, and ONNX Runtime's labels may contradict its own scores.
  const bool is_classifier = value.node != nullptr && value.node->op_type.ends_with("Classifier");
  if (is_classifier && output.name == value.node->outputs.front()) return false;
  return value.node == nullptr || value.node->op_type != "ZipMap";
}

/// With no score, any output but a label may be the one that is ranked by.
bool is_ranked(const ir::Output& output, const graph::Lowered& lowered) {
  const std::vector<ir::Output>& outputs = lowered.program.outputs;
  if (lowered.score_formula)
    return std::ranges::contains(lowered.score_formula->inputs, output.name, &ir::Input::name);
  if (lowered.score_cell) return outputs[lowered.score_cell->output].name == output.name;
  return is_floating(output.element_type) ||
         std::ranges::none_of(outputs, is_floating, &ir::Output::element_type);
}

}  // namespace

Survey::Survey(const load::Graph& graph, const graph::Lowered& lowered) : graph_(graph), lowered_(lowered) {
  add_values();
  add_nodes();
  std::vector<const Value*> others;
  for (const ir::Output& output : lowered.program.outputs)
    (is_ranked(output, lowered) ? ranked_values_ : others).push_back(&value(output.name));
  for (const ir::Output& feature : lowered.match_features) others.push_back(&value(feature.name));
  mark(ranked_values_, &Node::is_ranked);
  others.append_range(ranked_values_);
  mark(others, &Node::is_live);
}

const Tensor* Survey::initializer(const std::string& name) const {
  const auto found = graph_.initializers.find(name);
  return found == graph_.initializers.end() ? nullptr : std::get_if<Tensor>(&found->second);
}

void Survey::add_values() {
  values_[""];
  for (const auto& [name, initializer] : graph_.initializers) {
    const auto* tensor = std::get_if<Tensor>(&initializer);
    values_[name].element_type = tensor != nullptr ? std::optional(tensor->element_type()) : std::nullopt;
  }
  for (const load::ValueInfo& input : graph_.inputs) {
    values_[input.name] = {
        .when = lowered_.fixed_inputs.contains(input.name) ? ir::When::Compiling : ir::When::Document,
        .element_type = input.element_type};
  }
  for (const ir::Input& input : lowered_.program.inputs) {
    if (std::ranges::none_of(input.features, &ir::Expr::uses_document))
      values_[input.name].when = ir::When::Query;
  }
  for (const auto& [name, described] : lowered_.descriptions)
    values_[name].element_type = described.element_type;
  for (const auto* list : {&lowered_.inputs, &lowered_.values}) {
    for (const graph::LoweredValue& known : *list) {
      Value& value = values_[known.output.name];
      value.lowered = &known;
      value.element_type = known.output.element_type;
      value.is_portable = is_portable(known);
    }
  }
}

void Survey::add_nodes() {
  const std::vector<double> costs = runtime_costs(graph_, lowered_);
  for (const auto& [source, cost] : std::views::zip(graph_.nodes, costs)) {
    Node node{.nanoseconds = cost};
    for (const std::string& name : source.reads()) {
      const Value& read = values_[name];
      node.when = std::max(node.when, read.when);
      if (read.when != ir::When::Compiling) node.reads.push_back(&read);
    }
    for (const std::string& name : source.outputs) {
      if (name.empty()) continue;
      Value& output = values_[name];
      // A shape is known, whatever the cells are.
      const ir::Expr expression = output.lowered != nullptr ? output.output().value : ir::Expr();
      output.when = expression && !expression.uses_features() ? ir::When::Compiling : node.when;
      output.producer = nodes_.size();
    }
    node.obstacle = obstacle_in(source, *this);
    nodes_.push_back(std::move(node));
  }
}

void Survey::mark(const std::vector<const Value*>& roots, bool Node::* flag) {
  const auto mark_producer = [&](const Value* value) {
    if (value->producer && value->when != ir::When::Compiling) nodes_[*value->producer].*flag = true;
  };
  std::ranges::for_each(roots, mark_producer);
  for (const Node& node : nodes_ | std::views::reverse) {
    if (node.*flag) std::ranges::for_each(node.reads, mark_producer);
  }
}

}  // namespace onnx2expr::partition
