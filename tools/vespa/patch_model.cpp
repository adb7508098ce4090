#include "patch_model.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <fstream>
#include <ranges>
#include <set>
#include <stdexcept>

namespace onnx2expr::in_vespa {
namespace {

void feed_as_float(onnx::ValueInfoProto& input, onnx::GraphProto& graph) {
  const std::string converted = input.name() + "_as_bool";
  for (auto& node : *graph.mutable_node())
    std::ranges::replace(*node.mutable_input(), input.name(), converted);

  onnx::NodeProto& cast = *graph.add_node();
  cast.set_op_type("Cast");
  cast.add_input(input.name());
  cast.add_output(converted);
  onnx::AttributeProto& to = *cast.add_attribute();
  to.set_name("to");
  to.set_type(onnx::AttributeProto::INT);
  to.set_i(onnx::TensorProto::BOOL);
  input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
}

void bypass(onnx::NodeProto& node) {
  node.set_op_type("Identity");
  node.clear_domain();
  node.clear_attribute();
}

void declare(onnx::ValueInfoProto& value, const Shape& shape) {
  const bool was_tensor = value.type().has_tensor_type();
  auto& type = *value.mutable_type()->mutable_tensor_type();
  if (!was_tensor) type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->clear_dim();
  for (const std::int64_t size : shape) type.mutable_shape()->add_dim()->set_dim_value(size);
}

/// ONNX Runtime runs every node, whether or not an output needs it.
void keep_outputs(const std::map<std::string, Shape>& outputs, const load::Graph& loaded,
                  onnx::GraphProto& graph) {
  auto needed = outputs | std::views::keys | std::ranges::to<std::set>();
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  for (const load::Node& node : loaded.nodes | std::views::reverse) {
    if (std::ranges::any_of(node.outputs, is_needed)) needed.insert_range(node.reads());
  }
  google::protobuf::erase_if(*graph.mutable_node(), [&](const auto& node) {
    return std::ranges::none_of(node.output(), is_needed);
  });
  google::protobuf::erase_if(*graph.mutable_output(),
                             [&](const auto& output) { return !outputs.contains(output.name()); });
  for (auto& output : *graph.mutable_output()) declare(output, outputs.at(output.name()));
}

/// An initializer that is also an input would be no constant.
void freeze_inputs(const std::map<std::string, Shape>& inputs, const load::Graph& loaded,
                   onnx::ModelProto& model) {
  onnx::GraphProto& graph = *model.mutable_graph();
  model.set_ir_version(std::max<std::int64_t>(model.ir_version(), 4));
  google::protobuf::erase_if(*graph.mutable_input(), [&](const auto& input) {
    return std::ranges::contains(loaded.replaceable, input.name());
  });
  for (auto& input : *graph.mutable_input()) {
    if (inputs.contains(input.name())) declare(input, inputs.at(input.name()));
  }
}

}  // namespace

std::string patch_for_vespa(const load::Model& model, const Patch& patch) {
  onnx::ModelProto patched;
  std::ifstream file(model.path, std::ios::binary);
  if (!patched.ParseFromIstream(&file)) throw std::runtime_error("cannot read " + model.path);

  onnx::GraphProto& graph = *patched.mutable_graph();
  keep_outputs(patch.outputs, model.graph, graph);
  if (!patch.inputs.empty()) freeze_inputs(patch.inputs, model.graph, patched);
  for (auto& input : *graph.mutable_input()) {
    if (input.type().tensor_type().elem_type() == onnx::TensorProto::BOOL) feed_as_float(input, graph);
  }
  for (auto& node : *graph.mutable_node()) {
    if (node.op_type() == "ZipMap") bypass(node);
  }
  return patched.SerializeAsString();
}

}  // namespace onnx2expr::in_vespa
