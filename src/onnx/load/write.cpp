#include <onnx/defs/attr_proto_util.h>

#include <concepts>

#include "onnx/load/file.hpp"
#include "onnx/load/proto.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::load {
namespace {

/// The oldest with every feature that we write, so that older runtimes read the model.
constexpr std::int64_t kIrVersion = 8;

using load::to_proto;

onnx::TensorProto to_proto(const std::string& name, const UnsupportedTensor& tensor) {
  fail(ErrorKind::Unsupported, "cannot write '{}', which holds {}", name, tensor.type_name);
}

onnx::GraphProto graph_proto(const Graph& graph) {
  onnx::GraphProto proto;
  proto.set_name("graph");
  const auto declare = [](const ValueInfo& value, onnx::ValueInfoProto& declared) {
    declared.set_name(value.name);
    if (value.element_type) *declared.mutable_type() = to_proto(value);
  };
  for (const ValueInfo& input : graph.inputs) declare(input, *proto.add_input());
  for (const ValueInfo& output : graph.outputs) declare(output, *proto.add_output());
  for (const auto& [name, value] : graph.initializers)
    *proto.add_initializer() = std::visit([&](const auto& tensor) { return to_proto(name, tensor); }, value);
  for (const Node& node : graph.nodes) *proto.add_node() = to_proto(node);
  return proto;
}

template <class Held>
onnx::AttributeProto attribute_proto(const std::string& name, const Held& value) {
  if constexpr (std::same_as<Held, Tensor> || std::same_as<Held, UnsupportedTensor>) {
    return onnx::MakeAttribute(name, to_proto(name, value));
  } else if constexpr (std::same_as<Held, std::shared_ptr<const Graph>>) {
    return onnx::MakeAttribute(name, graph_proto(*value));
  } else {
    return onnx::MakeAttribute(name, value);
  }
}

void collect_opsets(const Graph& graph, std::map<std::string, int>& opsets) {
  for (const Node& node : graph.nodes) {
    opsets.emplace(node.domain, node.opset);
    for (const Graph* subgraph : node.subgraphs()) collect_opsets(*subgraph, opsets);
  }
}

}  // namespace

onnx::TensorProto to_proto(const std::string& name, const Tensor& tensor) {
  onnx::TensorProto proto;
  proto.set_name(name);
  proto.set_data_type(data_type_of(tensor.element_type()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  if (tensor.element_type() == ElementType::String) {
    for (const std::string& cell : tensor.cells<std::string>()) proto.add_string_data(cell);
  } else {
    proto.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
  }
  return proto;
}

onnx::TypeProto to_proto(const ValueInfo& value) {
  onnx::TypeProto proto;
  if (!value.element_type) return proto;
  proto.mutable_tensor_type()->set_elem_type(data_type_of(*value.element_type));
  if (!value.shape) return proto;
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const DeclaredSize& declared : *value.shape) {
    onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (declared.size) {
      dimension.set_dim_value(*declared.size);
    } else if (!declared.symbol.empty()) {
      dimension.set_dim_param(declared.symbol);
    }
  }
  return proto;
}

onnx::NodeProto to_proto(const Node& node) {
  onnx::NodeProto proto;
  proto.set_name(node.name);
  proto.set_domain(node.domain);
  proto.set_op_type(node.op_type);
  for (const std::string& input : node.inputs) proto.add_input(input);
  for (const std::string& output : node.outputs) proto.add_output(output);
  for (const auto& [name, value] : node.attributes)
    *proto.add_attribute() = std::visit([&](const auto& held) { return attribute_proto(name, held); }, value);
  return proto;
}

std::string serialize(const Graph& graph) {
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("onnx2expr");
  *model.mutable_graph() = graph_proto(graph);
  std::map<std::string, int> opsets;
  collect_opsets(graph, opsets);
  for (const auto& [domain, version] : opsets) {
    onnx::OperatorSetIdProto& import = *model.add_opset_import();
    import.set_domain(domain);
    import.set_version(version);
  }
  if (model.ByteSizeLong() > INT32_MAX) fail(ErrorKind::Limit, "an ONNX file holds at most 2 GiB");
  return model.SerializeAsString();
}

std::string serialize(const std::string& name, const Tensor& tensor) {
  const onnx::TensorProto proto = to_proto(name, tensor);
  if (proto.ByteSizeLong() > INT32_MAX) fail(ErrorKind::Limit, "a tensor file holds at most 2 GiB");
  return proto.SerializeAsString();
}

}  // namespace onnx2expr::load
