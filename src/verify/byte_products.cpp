#include "verify/byte_products.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "load/file.hpp"

namespace onnx2expr::verify {
namespace {

/// An operator, with positions among its inputs.
struct Product {
  std::string_view op_type;
  std::size_t weights;
  std::size_t zero_point;
};

constexpr std::array<Product, 7> kProducts{{{"MatMulInteger", 1, 3},
                                            {"MatMulIntegerToFloat", 1, 5},
                                            {"DynamicQuantizeMatMul", 1, 3},
                                            {"QAttention", 1, 7},
                                            {"QGemm", 3, 5},
                                            {"QLinearConv", 3, 5},
                                            {"QLinearMatMul", 3, 5}}};

/// ONNX Runtime may drop these, so that a product reads the constant behind them.
constexpr std::array<std::string_view, 5> kRemovable{"Identity", "Expand", "Reshape", "Slice", "Unsqueeze"};

const Product* product_of(const load::Node& node) {
  const auto* const product = std::ranges::find(kProducts, node.op_type, &Product::op_type);
  return product != kProducts.end() ? product : nullptr;
}

/// The int8 values that ONNX Runtime may take for constants.
std::set<std::string> signed_weights(const load::Graph& graph) {
  std::set<std::string> names;
  for (const auto& [name, value] : graph.initializers) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor != nullptr && tensor->element_type() == ElementType::Int8) names.insert(name);
  }
  for (const load::Node& node : graph.nodes) {
    const bool is_constant =
        node.op_type == "Constant" && node.attribute<Tensor>("value").element_type() == ElementType::Int8;
    const bool keeps_type = std::ranges::contains(kRemovable, node.op_type) ||
                            (node.op_type == "Cast" &&
                             node.attribute<std::int64_t>("to") == load::data_type_of(ElementType::Int8));
    if (is_constant || (keeps_type && !node.inputs.empty() && names.contains(node.inputs.front())))
      names.insert(node.outputs.begin(), node.outputs.end());
  }
  return names;
}

bool lacks_input(const load::Node& node, std::size_t position) {
  return position >= node.inputs.size() || node.inputs[position].empty();
}

}  // namespace

bool multiplies_bytes(const load::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const load::Node& node) {
    const auto has_product = [](const load::Graph* body) { return multiplies_bytes(*body); };
    return product_of(node) != nullptr || std::ranges::any_of(node.subgraphs(), has_product);
  });
}

std::optional<load::Graph> with_zero_points(const load::Graph& graph) {
  const std::set<std::string> weights = signed_weights(graph);
  load::Graph completed = graph;
  bool is_changed = false;
  for (load::Node& node : completed.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const load::Graph>>(&attribute);
      std::optional<load::Graph> completed_body = body != nullptr ? with_zero_points(**body) : std::nullopt;
      if (!completed_body) continue;
      attribute = std::make_shared<const load::Graph>(std::move(*completed_body));
      is_changed = true;
    }
    const Product* product = product_of(node);
    if (product == nullptr || !lacks_input(node, product->zero_point)) continue;
    if (lacks_input(node, product->weights) || !weights.contains(node.inputs[product->weights])) continue;
    const std::string zero_point = "the zero point of " + node.name;
    completed.initializers.emplace(zero_point, Tensor::from_int64s(ElementType::Int8, {}, {0}));
    node.inputs.resize(std::max(node.inputs.size(), product->zero_point + 1));
    node.inputs[product->zero_point] = zero_point;
    is_changed = true;
  }
  return is_changed ? std::optional(std::move(completed)) : std::nullopt;
}

}  // namespace onnx2expr::verify
