#include "patch_model.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <fstream>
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

void declare(onnx::ValueInfoProto& output, const Shape& shape) {
  const bool was_tensor = output.type().has_tensor_type();
  auto& type = *output.mutable_type()->mutable_tensor_type();
  if (!was_tensor) type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->clear_dim();
  for (const std::int64_t size : shape) type.mutable_shape()->add_dim()->set_dim_value(size);
}

}  // namespace

std::string patch_for_vespa(const std::string& path, const std::vector<Shape>& output_shapes) {
  onnx::ModelProto model;
  std::ifstream file(path, std::ios::binary);
  if (!model.ParseFromIstream(&file)) throw std::runtime_error("cannot read " + path);

  onnx::GraphProto& graph = *model.mutable_graph();
  for (auto& input : *graph.mutable_input()) {
    if (input.type().tensor_type().elem_type() == onnx::TensorProto::BOOL) feed_as_float(input, graph);
  }
  for (auto& node : *graph.mutable_node()) {
    if (node.op_type() == "ZipMap") bypass(node);
  }
  for (int i = 0; i < graph.output_size(); ++i) declare(*graph.mutable_output(i), output_shapes.at(i));
  return model.SerializeAsString();
}

}  // namespace onnx2expr::in_vespa
