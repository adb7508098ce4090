#include "verify/doubles/draft.hpp"

#include <algorithm>

namespace onnx2expr::verify {
namespace {

/// At least the first with Where and Sign.
int opset_for(const load::Graph& graph) {
  int opset = 9;
  for (const load::Node& node : graph.nodes) {
    if (node.domain.empty()) opset = std::max(opset, node.opset);
  }
  return opset;
}

}  // namespace

Draft::Draft(const Subject& subject)
    : GraphDraft(load::unused_stem(subject.model->graph, "onnx2expr: "), opset_for(subject.model->graph)) {
  graph() = {.inputs = subject.model->graph.inputs,
             .outputs = subject.model->graph.outputs,
             .initializers = subject.model->graph.initializers};
  for (const auto& [name, value] : subject.model->graph.initializers) {
    if (const auto* tensor = std::get_if<Tensor>(&value))
      known_[name] = {tensor->element_type(), tensor->shape()};
  }
  for (const auto& [name, value] : subject.lowered->fixed_inputs)
    known_[name] = {value.element_type(), value.shape()};
  for (const ir::Input& input : subject.lowered->program.inputs)
    known_[input.name] = {input.element_type, input.shape, true};
  for (const graph::SuppliedMask& mask : subject.lowered->masks)
    known_[mask.name] = {mask.element_type, mask.shape, true};
  for (const auto& [node, output, is_exact] : subject.lowered->values) {
    const bool varies = output.value ? output.value.uses_features() : variable_axis(output.shape) >= 0;
    if (node->op_type != "ZipMap") known_[output.name] = {output.element_type, output.shape, varies};
  }
}

const Name& Draft::wide(const Name& value) {
  if (!wide_.contains(value)) wide_[value] = cast(value, ElementType::Double);
  return wide_.at(value);
}

void Draft::define(const Name& value, const Name& in_doubles) {
  wide_[value] = in_doubles;
  cast(in_doubles, type(value));
  name_last(value);
}

}  // namespace onnx2expr::verify
