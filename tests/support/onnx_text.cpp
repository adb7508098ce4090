#include "support/onnx_text.hpp"

#include <onnx/defs/parser.h>

#include <stdexcept>

#include "onnx/load/proto.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {

std::string model_from_text(std::string_view source, const Tensors& initializers, int opset) {
  const bool has_header = source.substr(source.find_first_not_of(" \n")).starts_with('<');
  const std::string header =
      text(R"(<ir_version: 10, opset_import: ["": {}, "ai.onnx.ml": 3, "com.microsoft": 1]>)", opset);
  const std::string whole = (has_header ? "" : header) + std::string(source);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());

  onnx::GraphProto& graph = *model.mutable_graph();
  for (const auto& [name, value] : initializers) *graph.add_initializer() = load::to_proto(name, value);
  for (int input = graph.input_size() - 1; input >= 0; --input) {
    if (initializers.contains(graph.input(input).name())) graph.mutable_input()->DeleteSubrange(input, 1);
  }
  return model.SerializeAsString();
}

std::string declaration(const std::string& name, const Tensor& value) {
  return text("{}{} {}", to_string(value.element_type()), value.rank() > 0 ? to_string(value.shape()) : "",
              name);
}

}  // namespace onnx2expr::testing
