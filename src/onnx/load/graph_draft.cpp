#include "onnx/load/graph_draft.hpp"

#include <algorithm>
#include <ranges>

#include "onnx/load/file.hpp"

namespace onnx2expr::load {
namespace {

bool any_name(const Graph& graph, const std::function<bool(const Name&)>& test) {
  const auto has_one = [&](const Node& node) {
    return test(node.name) || std::ranges::any_of(node.outputs, test) ||
           std::ranges::any_of(node.subgraphs(), [&](const Graph* body) { return any_name(*body, test); });
  };
  return std::ranges::any_of(graph.inputs, test, &ValueInfo::name) ||
         std::ranges::any_of(graph.initializers | std::views::keys, test) ||
         std::ranges::any_of(graph.nodes, has_one);
}

}  // namespace

bool is_one_of(const Node& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::contains(op_types, node.op_type);
}

bool any_node(const Graph& graph, const std::function<bool(const Node&)>& test) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return test(node) ||
           std::ranges::any_of(node.subgraphs(), [&](const Graph* body) { return any_node(*body, test); });
  });
}

ValueInfo declaration_of(const Name& name, ElementType type, const Shape& shape) {
  std::vector<DeclaredSize> sizes;
  for (const std::int64_t size : shape)
    sizes.push_back({is_variable(size) ? std::nullopt : std::optional(size)});
  return {.name = name, .element_type = type, .shape = sizes};
}

std::string unused_stem(const Graph& graph, std::string stem) {
  const auto is_numbered = [&](const Name& name) {
    return name.starts_with(stem) && name.find_first_of("0123456789", stem.size()) == stem.size();
  };
  while (any_name(graph, is_numbered)) stem += '_';
  return stem;
}

void GraphDraft::add(Node node) {
  if (node.domain.empty()) node.opset = opset_;
  graph_.nodes.push_back(std::move(node));
}

Name GraphDraft::apply(std::string op_type, std::vector<Name> inputs, decltype(Node::attributes) attributes) {
  Name output = fresh_name();
  add({.name = output,
       .op_type = std::move(op_type),
       .inputs = std::move(inputs),
       .outputs = {output},
       .attributes = std::move(attributes)});
  return output;
}

Name GraphDraft::constant(const Tensor& value) {
  Name name = fresh_name();
  graph_.initializers[name] = value;
  return name;
}

Name GraphDraft::cast(const Name& value, ElementType type) {
  return apply("Cast", {value}, {{"to", std::int64_t{data_type_of(type)}}});
}

Name GraphDraft::reshape(const Name& value, const Shape& shape) {
  return apply("Reshape",
               {value, constant(Tensor::from_int64s(ElementType::Int64, {std::ssize(shape)}, shape))});
}

std::vector<WeightInputs> byte_weights_of(const Node& node) {
  if (is_one_of(node, {"MatMulInteger", "ConvInteger", "DynamicQuantizeMatMul"})) return {{1, 3}};
  if (is_one_of(node, {"QLinearMatMul", "QLinearConv", "QGemm"})) return {{3, 5}};
  if (node.op_type == "MatMulIntegerToFloat") return {{1, 5}};
  if (node.op_type == "QAttention") return {{1, 7}};
  if (node.op_type == "DynamicQuantizeLSTM") return {{1, 9}, {2, 11}};
  return {};
}

Node with_unsigned_weights(Node product, GraphDraft& draft) {
  for (const auto [weights, zero_point] : byte_weights_of(product)) {
    product.inputs.resize(std::max(product.inputs.size(), zero_point + 1));
    for (const std::size_t place : {weights, zero_point}) {
      Name& input = product.inputs[place];
      Name shifted = draft.scalar(ElementType::Float, 128);
      if (!input.empty()) shifted = draft.apply("Add", {draft.cast(input, ElementType::Float), shifted});
      input = draft.cast(shifted, ElementType::UInt8);
    }
  }
  return product;
}

}  // namespace onnx2expr::load
