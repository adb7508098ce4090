#include "verify/doubles/draft.hpp"

#include <algorithm>

#include "onnx/load/file.hpp"

namespace onnx2expr::verify {

bool is_one_of(const load::Node& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::contains(op_types, node.op_type);
}

Draft::Draft(const Subject& subject)
    : graph_{.inputs = subject.model->graph.inputs,
             .outputs = subject.model->graph.outputs,
             .initializers = subject.model->graph.initializers} {
  for (const load::Node& node : subject.model->graph.nodes) {
    if (node.domain.empty()) opset_ = std::max(opset_, node.opset);
  }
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
  for (const auto& [node, output] : subject.lowered->values) {
    const bool varies = output.value ? output.value.uses_features() : variable_axis(output.shape) >= 0;
    if (node->op_type != "ZipMap") known_[output.name] = {output.element_type, output.shape, varies};
  }
}

void Draft::add(load::Node node) {
  if (node.domain.empty()) node.opset = opset_;
  graph_.nodes.push_back(std::move(node));
}

Name Draft::apply(std::string op_type, std::vector<Name> inputs,
                  decltype(load::Node::attributes) attributes) {
  Name output = fresh_name();
  add({.name = output,
       .op_type = std::move(op_type),
       .inputs = std::move(inputs),
       .outputs = {output},
       .attributes = std::move(attributes)});
  return output;
}

Name Draft::constant(const Tensor& value) {
  Name name = fresh_name();
  graph_.initializers[name] = value;
  return name;
}

Name Draft::number(double value) { return constant(Tensor::from_doubles(ElementType::Double, {}, {value})); }

Name Draft::cast(const Name& value, ElementType type) {
  return apply("Cast", {value}, {{"to", std::int64_t{load::data_type_of(type)}}});
}

const Name& Draft::wide(const Name& value) {
  if (!wide_.contains(value)) wide_[value] = cast(value, ElementType::Double);
  return wide_.at(value);
}

void Draft::define(const Name& value, const Name& in_doubles) {
  wide_[value] = in_doubles;
  cast(in_doubles, type(value));
  graph_.nodes.back().outputs = {value};
}

}  // namespace onnx2expr::verify
