#include "onnx/partition/runtime_cost.hpp"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "onnx/partition/runtime_kernels.hpp"

namespace onnx2expr::partition {
namespace {

using load::Node;

/// Stands for a size that varies with the document.
constexpr double kTypicalSize = 32;
/// To start one run of a subgraph.
constexpr double kSubgraphCall = 500;

Operand operand_of(const Shape& shape, ElementType type) {
  Operand operand{.element_type = type};
  for (const std::int64_t size : shape)
    operand.shape.push_back(size < 0 ? kTypicalSize : static_cast<double>(size));
  return operand;
}

double node_count(const load::Graph& graph) {
  double count = 0;
  for (const Node& node : graph.nodes) {
    count += node.op_type == "Constant" ? 0 : 1;
    for (const load::Graph* inner : node.subgraphs()) count += node_count(*inner);
  }
  return count;
}

/// The graph as ONNX Runtime runs it: without dead nodes and constants, and with its usual fusions.
class RuntimeGraph {
 public:
  RuntimeGraph(const load::Graph& graph, const graph::Lowered& lowered)
      : graph_(graph), costs_(graph.nodes.size()) {
    add_operands(lowered);
    find_running_nodes(lowered);
    for (const Node* node : running_) model_bytes_ += weight_bytes(call_of(*node));
    for (const Node* node : running_) cost(*node) = cost_alone(*node);
    for (const Node* node : running_) {
      fuse_layer_norm(*node);
      fuse_gelu(*node);
    }
    for (const Node* node : running_) fuse_with_product(*node);
  }

  std::vector<double> costs() && { return std::move(costs_); }

 private:
  void add_operands(const graph::Lowered& lowered) {
    for (const ir::Input& input : lowered.program.inputs)
      operands_[input.name] = operand_of(input.shape, input.element_type);
    for (const graph::LoweredValue& value : lowered.values)
      operands_[value.output.name] = operand_of(value.output.shape, value.output.element_type);
    const auto add_constant = [&](std::string_view name, const Tensor* tensor) {
      if (tensor != nullptr) operands_[name] = operand_of(tensor->shape(), tensor->element_type());
      operands_[name].is_constant = true;
    };
    add_constant("", nullptr);
    for (const auto& [name, tensor] : lowered.fixed_inputs) add_constant(name, &tensor);
    for (const auto& [name, tensor] : graph_.initializers) add_constant(name, std::get_if<Tensor>(&tensor));
    for (const Node& node : graph_.nodes) {
      const bool reads_shape = node.op_type == "Shape" || node.op_type == "Size";
      const auto is_constant = [&](const std::string& name) { return operand(name).is_constant; };
      if (!reads_shape && !std::ranges::all_of(node.reads(), is_constant)) continue;
      for (const std::string& name : node.outputs) add_constant(name, nullptr);
    }
  }

  void find_running_nodes(const graph::Lowered& lowered) {
    for (const ir::Output& output : lowered.program.outputs) ++readers_[output.name];
    for (const ir::Output& output : lowered.match_features) ++readers_[output.name];
    for (const Node& node : graph_.nodes | std::views::reverse) {
      const auto is_computed = [&](const std::string& name) {
        return readers_.contains(name) && !operand(name).is_constant;
      };
      if (std::ranges::none_of(node.outputs, is_computed)) continue;
      running_.push_back(&node);
      for (const std::string& name : node.reads()) ++readers_[name];
      for (const std::string& name : node.outputs) producers_[name] = &node;
    }
    std::ranges::reverse(running_);
  }

  const Operand& operand(std::string_view name) const {
    static const Operand kUnknown;
    const auto found = operands_.find(name);
    return found == operands_.end() ? kUnknown : found->second;
  }

  KernelCall call_of(const Node& node) const {
    KernelCall call{.node = node};
    for (const std::string& name : node.inputs) call.inputs.push_back(operand(name));
    for (const std::string& name : node.outputs) call.outputs.push_back(operand(name));
    return call;
  }

  double& cost(const Node& node) { return costs_[static_cast<std::size_t>(&node - graph_.nodes.data())]; }

  double cost_alone(const Node& node) const {
    const KernelCall call = call_of(node);
    const std::string& op = node.op_type;
    if (!node.subgraphs().empty()) return control_cost(call);
    const bool changes_nothing = call.input(0).shape == call.output().shape &&
                                 call.input(0).element_type == call.output().element_type;
    if (op == "Identity" || op == "Dropout" ||
        (changes_nothing && (op.starts_with("Cast") || op == "Expand")))
      return 0;
    return kNodeCost + kernel_cost(call, model_bytes_);
  }

  /// The shapes inside a subgraph are not known, so only its nodes count.
  static double control_cost(const KernelCall& call) {
    double nodes = 0;
    for (const load::Graph* body : call.node.subgraphs()) nodes += node_count(*body);
    if (call.node.op_type == "If")
      return call.input(0).is_constant ? kNodeCost * nodes / 2 : kSubgraphCall + (kNodeCost * nodes / 2);
    // What a loop collects has a row for each round.
    return kSubgraphCall + (call.outputs.back().size(0) * (kSubgraphCall + (1.5 * kNodeCost * nodes)));
  }

  /// The node of this type that computes one of `node`'s inputs, if any.
  const Node* source(const Node* node, std::string_view op) const {
    if (node == nullptr) return nullptr;
    for (const std::string& name : node->inputs) {
      const auto found = producers_.find(name);
      if (found != producers_.end() && found->second->op_type == op) return found->second;
    }
    return nullptr;
  }

  /// The same, if nothing else reads that input.
  const Node* own_source(const Node* node, std::string_view op) const {
    const Node* found = source(node, op);
    const auto readers = found == nullptr ? readers_.end() : readers_.find(found->outputs.front());
    return readers != readers_.end() && readers->second == 1 ? found : nullptr;
  }

  bool reads_constant(const Node& node) const {
    return std::ranges::any_of(node.inputs,
                               [&](const std::string& name) { return operand(name).is_constant; });
  }

  /// The nodes become one kernel, whose time they share in proportion. Nothing happens if one is missing.
  bool fuse(std::initializer_list<const Node*> nodes, double kernel) {
    if (std::ranges::contains(nodes, nullptr)) return false;
    double apart = 0;
    for (const Node* node : nodes) apart += cost(*node);
    for (const Node* node : nodes) cost(*node) *= (kNodeCost + kernel) / std::max(apart, 1.0);
    return true;
  }

  /// A sum of two sequences just before a normalization gets a much faster kernel with it.
  const Node* residual_before(const Node* first) const {
    const Node* sum = source(first, "Add");
    if (sum == nullptr) return nullptr;
    const KernelCall call = call_of(*sum);
    return call.output().shape.size() == 3 && call.input(0).shape == call.input(1).shape ? sum : nullptr;
  }

  /// `last` ends a normalization, whether that is one operator or spelled out.
  void fuse_layer_norm(const Node& last) {
    const Operand& rows = operand(last.outputs.front());
    if (last.op_type == "LayerNormalization")
      fuse({residual_before(&last), &last}, layer_norm_cost(rows, true));
    if (last.op_type != "Add") return;
    const Node* scaled = own_source(&last, "Mul");
    const Node* quotient = own_source(scaled, "Div");
    const Node* root = own_source(quotient, "Sqrt");
    const Node* padded = own_source(root, "Add");
    const Node* variance = own_source(padded, "ReduceMean");
    const Node* square = own_source(variance, "Pow");
    const Node* centered = source(square, "Sub");
    const Node* mean = own_source(centered, "ReduceMean");
    const Node* residual = residual_before(mean);
    if (!fuse({residual, mean, centered, square, variance, padded, root, quotient, scaled, &last},
              layer_norm_cost(rows, true)))
      fuse({mean, centered, square, variance, padded, root, quotient, scaled, &last},
           layer_norm_cost(rows, false));
  }

  /// x * (1 + erf(x / sqrt(2))) * 0.5
  void fuse_gelu(const Node& last) {
    if (last.op_type != "Mul" || !reads_constant(last)) return;
    const Node* product = own_source(&last, "Mul");
    const Node* sum = own_source(product, "Add");
    const Node* erf = own_source(sum, "Erf");
    if (sum != nullptr && erf == nullptr) return;
    fuse({own_source(erf, "Div"), erf, sum, product, &last}, gelu_cost(operand(last.outputs.front())));
  }

  /// A product takes in a bias, an activation, a scale, or a transposition. Such a node keeps its work on the
  /// cells, if there is any, but is no longer scheduled.
  void fuse_with_product(const Node& node) {
    static const std::unordered_set<std::string_view> kActivations{
        "Relu", "LeakyRelu", "Sigmoid", "Tanh", "Elu", "Selu", "HardSigmoid", "Softplus"};
    const std::string& op = node.op_type;
    if (op == "MatMul") {
      const Node* turned = own_source(&node, "Transpose");
      if (turned != nullptr && swaps_last_axes(*turned)) cost(*turned) = 0;
    }
    const auto follows = [&](const Node* reader, std::string_view producer) {
      return own_source(reader, producer) != nullptr;
    };
    const Operand& result = operand(node.outputs.front());
    const bool is_matrix = result.shape.size() == 2;
    if (op == "Add" && follows(&node, "MatMul") && reads_constant(node)) {
      // A Gemm, between two reshapes unless it is on matrices.
      cost(node) = (is_matrix ? 0 : 240) + (0.05 * result.cells());
    } else if ((op == "Mul" || op == "Div") && follows(&node, "MatMul") &&
               operand(node.inputs.back()).is_constant && operand(node.inputs.back()).cells() == 1) {
      cost(node) = 0;
    } else if (op == "BatchNormalization" && follows(&node, "Conv")) {
      cost(node) = 0;
    } else if (kActivations.contains(op) && (follows(&node, "Gemm") || follows(&node, "Conv") ||
                                             (is_matrix && follows(own_source(&node, "Add"), "MatMul")))) {
      cost(node) = std::max(0.0, cost(node) - kNodeCost + 25);
    } else if (follows(own_source(&node, "Cast"), "MatMulInteger") || follows(&node, "MatMulInteger")) {
      cost(node) = 0.1 * result.cells();
    }
  }

  static bool swaps_last_axes(const Node& transpose) {
    auto order = transpose.attribute<std::vector<std::int64_t>>("perm");
    if (order.size() < 2) return false;
    std::swap(order[order.size() - 1], order[order.size() - 2]);
    return std::ranges::is_sorted(order);
  }

  const load::Graph& graph_;
  std::unordered_map<std::string_view, Operand> operands_;
  std::unordered_map<std::string_view, const Node*> producers_;
  /// For each value that is needed, the number of nodes and outputs that read it.
  std::unordered_map<std::string, int> readers_;
  std::vector<const Node*> running_;
  double model_bytes_ = 0;
  std::vector<double> costs_;
};

}  // namespace

std::vector<double> runtime_costs(const load::Graph& graph, const graph::Lowered& lowered) {
  return RuntimeGraph(graph, lowered).costs();
}

}  // namespace onnx2expr::partition
