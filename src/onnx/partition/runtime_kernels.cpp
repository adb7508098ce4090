#include "onnx/partition/runtime_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <string_view>

namespace onnx2expr::partition {
namespace {

using Integers = std::vector<std::int64_t>;

constexpr double kCopy = 0.05;
/// A vectorized step of arithmetic.
constexpr double kArithmetic = 0.07;
/// A loop that the compiler does not vectorize.
constexpr double kPlainLoop = 0.3;
/// One multiplication and addition of floats, at the processor's peak.
constexpr double kTerm = 0.0074;
/// A product fills whole vectors of this many columns.
constexpr double kVector = 16;

/// For each cell of an operator with one input, or with two that it broadcasts.
const std::map<std::string_view, double> kCellwise{{"Abs", kArithmetic},  {"Add", kArithmetic},
                                                   {"And", 0.1},          {"BiasGelu", 0.7},
                                                   {"Cast", 0.2},         {"Clip", kArithmetic},
                                                   {"Cos", 1.2},          {"Div", 0.15},
                                                   {"Elu", 1.5},          {"Equal", 0.11},
                                                   {"Erf", 0.58},         {"Exp", 0.09},
                                                   {"FastGelu", 0.4},     {"Gelu", 0.41},
                                                   {"Greater", 0.11},     {"GreaterOrEqual", 0.11},
                                                   {"HardSigmoid", 0.1},  {"IsNaN", 0.1},
                                                   {"LeakyRelu", 0.2},    {"Less", 0.11},
                                                   {"LessOrEqual", 0.11}, {"Log", 1.4},
                                                   {"Max", 0.15},         {"Min", 0.15},
                                                   {"Mish", 10},          {"Mod", 3},
                                                   {"Mul", kArithmetic},  {"Neg", kArithmetic},
                                                   {"Or", 0.1},           {"PRelu", 0.3},
                                                   {"Pow", 2.8},          {"Relu", kArithmetic},
                                                   {"Selu", 1.5},         {"Sigmoid", 0.22},
                                                   {"Sin", 1.2},          {"Softplus", 10},
                                                   {"Sqrt", 0.27},        {"Sub", kArithmetic},
                                                   {"Sum", kArithmetic},  {"Tanh", 0.2}};

const std::set<std::string_view> kViews{"Flatten", "Reshape", "Squeeze", "Unsqueeze"};

double product_of(std::span<const double> sizes) {
  return std::ranges::fold_left(sizes, 1.0, std::multiplies());
}

/// The cells from this axis on.
double cells_from(const Operand& operand, std::int64_t axis) {
  const std::int64_t rank = std::ssize(operand.shape);
  const std::int64_t first = std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  return product_of(std::span(operand.shape).subspan(static_cast<std::size_t>(first)));
}

/// In floats.
double width(const Operand& operand) {
  if (operand.element_type == ElementType::String) return 100;
  return static_cast<double>(byte_size(operand.element_type)) / 4;
}

double copy_cost(const Operand& result, double run, double each_run) {
  return result.cells() * ((kCopy * width(result)) + (each_run / std::max(run, 1.0)));
}

/// The cells that a broadcasting kernel handles in one inner loop.
double broadcast_run(const KernelCall& call) {
  const Operand& result = call.output();
  std::vector<bool> inner;
  double run = 1;
  for (std::int64_t axis = -1; axis >= -std::ssize(result.shape); --axis) {
    if (result.size(axis) == 1) continue;
    std::vector<bool> moves;
    for (const Operand& input : call.inputs) moves.push_back(input.size(axis) > 1);
    if (!inner.empty() && moves != inner) break;
    inner = moves;
    run *= result.size(axis);
  }
  return run;
}

double cellwise_cost(const KernelCall& call, double each) {
  const double cells = call.output().cells();
  const double work = cells * each * std::max(width(call.input(0)), 1.0);
  return call.inputs.size() == 1 ? work - 25 : 45 + work + (6 * cells / std::max(broadcast_run(call), 1.0));
}

/// To bring a float's worth of weights from the core's own cache, the shared one, or memory.
double weight_cost(double model_bytes) {
  if (model_bytes < 1e6) return 0.029;
  return std::lerp(0.037, 0.085, std::clamp((model_bytes - 8e6) / 32e6, 0.0, 1.0));
}

struct Product {
  double rows = 1;
  double summed = 1;
  double columns = 1;
  double batches = 1;
};

/// Constant weights were packed at load time, and stream past the rows. Others are packed on each call.
double product_cost(Product product, const Operand& right, double model_bytes) {
  const double scale = right.element_type == ElementType::Double ? 2 : std::min(width(right), 1.0);
  const bool is_bytes = scale < 0.5;
  const double weights = product.summed * std::ceil(product.columns / kVector) * kVector;
  const double arithmetic = product.rows * weights * kTerm * (is_bytes ? 0.3 : scale);
  if (right.is_constant) {
    const double fetching = weights * scale * weight_cost(model_bytes);
    // The two overlap, but not fully.
    return product.batches * (40 + std::hypot(arithmetic, fetching));
  }
  if (product.rows == 1 || product.columns == 1)
    return product.batches * (80 + (0.035 * product.rows * product.summed * product.columns));
  return product.batches * (80 + arithmetic + (0.07 * weights) + (0.03 * product.rows * product.columns));
}

double matrix_product_cost(const KernelCall& call, std::size_t right_position, double model_bytes) {
  const Operand& left = call.input(0);
  const Operand& right = call.input(right_position);
  const bool is_transposed = call.node.attribute<std::int64_t>("transA") != 0;
  Product product{.summed = left.size(is_transposed ? -2 : -1),
                  .columns = right.shape.size() > 1 ? call.output().size(-1) : 1};
  product.batches = std::max(1.0, right.cells() / std::max(cells_from(right, -2), 1.0));
  product.rows = call.output().cells() / std::max(product.columns * product.batches, 1.0);
  return product_cost(product, right, model_bytes);
}

/// It transposes both sides until a batch of matrix products is left.
double einsum_cost(const KernelCall& call) {
  const auto equation = call.node.attribute<std::string>("equation");
  std::map<char, double> sizes;
  double cells = 0;
  std::size_t position = 0;
  for (const auto term : std::views::split(equation.substr(0, equation.find('-')), ',')) {
    const Operand& input = call.input(position++);
    cells += input.cells();
    std::int64_t axis = 0;
    for (const char letter : term | std::views::reverse) {
      if (std::isalpha(static_cast<unsigned char>(letter)) != 0)
        sizes[letter] = std::max(sizes[letter], input.size(--axis));
    }
  }
  const double terms = std::ranges::fold_left(sizes | std::views::values, 1.0, std::multiplies());
  return 1000 + (0.2 * cells) + (kTerm * terms);
}

double convolution_cost(const KernelCall& call, std::size_t weights_position, double model_bytes) {
  const Operand& weights = call.input(weights_position);
  const double groups = std::max(1.0, static_cast<double>(call.node.attribute<std::int64_t>("group")));
  const double places = cells_from(call.output(), 2);
  const double window = cells_from(weights, 1);
  const double terms = weights.cells() * std::ceil(places / kVector) * kVector;
  // Images have direct kernels. Other windows are first copied into a matrix.
  const double copying = weights.shape.size() == 4 ? 0 : groups * (40 + (window * (5 + (0.12 * places))));
  return 350 + copying + (0.1 * call.output().cells()) +
         (call.output().size(0) * std::hypot(terms * kTerm, weights.cells() * weight_cost(model_bytes)));
}

/// One product for the inputs of all steps, and then one for each step's state.
double recurrent_cost(const KernelCall& call, double model_bytes) {
  const Operand& recurrence = call.input(2);
  const double steps = call.input(0).size(0);
  const double batch = call.input(0).size(1);
  const double gates = recurrence.size(1);
  const double inputs =
      product_cost({steps * batch, call.input(0).size(2), gates}, call.input(1), model_bytes);
  const double step = product_cost({batch, recurrence.size(2), gates}, recurrence, model_bytes);
  return 800 + (recurrence.size(0) * (inputs + (steps * (80 + step + (0.4 * batch * gates)))));
}

double softmax_cost(double cells, double row) { return cells * (0.15 + (10 / std::max(row, 1.0))); }

/// Both products and the softmax between them, for all heads.
double attention_cost(double queries, double keys, double hidden, double heads) {
  const Operand computed;
  const double head = hidden / heads;
  return product_cost({queries, head, keys, heads}, computed, 0) +
         product_cost({queries, keys, head, heads}, computed, 0) +
         softmax_cost(heads * queries * keys, keys) + (0.5 * hidden * (queries + keys));
}

double fused_attention_cost(const KernelCall& call, double model_bytes) {
  const auto attribute = [&](std::string_view name) {
    return static_cast<double>(call.node.attribute<std::int64_t>(name));
  };
  const Operand& query = call.input(0);
  const bool has_head_axis = query.shape.size() == 4;
  const double heads =
      has_head_axis ? query.size(1) : std::max({attribute("num_heads"), attribute("q_num_heads"), 1.0});
  const double tokens = query.size(-2);
  const double hidden = query.size(-1) * (has_head_axis ? heads : 1);
  const Operand& second = call.input(1);
  if (second.shape.size() != 2) return 600 + attention_cost(tokens, second.size(-2), hidden, heads);
  // It projects its input one head at a time.
  const Product projection{tokens, hidden, second.size(1) / 3 / heads, 3 * heads};
  return 600 + product_cost(projection, second, model_bytes) + attention_cost(tokens, tokens, hidden, heads);
}

double transpose_cost(const KernelCall& call) {
  const Operand& input = call.input(0);
  Integers order = call.node.attribute<Integers>("perm");
  if (order.empty())
    order.assign_range(std::views::iota(std::int64_t{0}, std::ssize(input.shape)) | std::views::reverse);
  std::erase_if(order, [&](std::int64_t axis) { return input.size(axis) == 1; });
  const Integers moving = [&] {
    Integers sorted = order;
    std::ranges::sort(sorted);
    return sorted;
  }();
  double run = 1;
  for (std::size_t i = order.size(); i-- > 0 && order[i] == moving[i];) run *= input.size(order[i]);
  return 60 + copy_cost(input, run, run == 1 ? 0.05 : 5.5);
}

double reduction_cost(const KernelCall& call) {
  const std::string& op = call.node.op_type;
  const bool is_vectorized =
      op == "ReduceSum" || op == "ReduceMean" || op == "ReduceMax" || op == "ReduceMin";
  return 130 + (call.input(0).cells() * (is_vectorized ? kArithmetic : kPlainLoop)) +
         (1.4 * call.output().cells());
}

/// It walks each tree once, for all targets together.
double forest_cost(const KernelCall& call) {
  const load::Node& node = call.node;
  const auto tree_ids = node.attribute<Integers>("nodes_treeids");
  const auto trees = static_cast<double>(std::set(tree_ids.begin(), tree_ids.end()).size() +
                                         node.attribute<Integers>("tree_roots").size());
  if (trees == 0) return 0;
  const auto listed = static_cast<double>(node.attribute<Integers>("nodes_featureids").size());
  const double leaves = tree_ids.empty() ? listed + trees : (listed + trees) / 2;
  const double rows = call.input(0).cells() / std::max(call.input(0).size(-1), 1.0);
  return 100 + (rows * trees * 4.5 * std::log2(std::max(leaves / trees, 2.0)));
}

double support_vector_cost(const KernelCall& call) {
  const auto count = [&](std::string_view name) {
    return static_cast<double>(call.node.attribute<std::vector<float>>(name).size());
  };
  return 400 + (0.25 * count("support_vectors")) + (3 * count("coefficients"));
}

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, op);
}

/// The position of the second factor, in the operators that multiply matrices or convolve.
std::optional<std::size_t> weights_position(std::string_view op) {
  if (is_one_of(op, {"QLinearMatMul", "QLinearConv", "QGemm"})) return 3;
  if (op.contains("MatMul") || op.ends_with("Gemm") || op.contains("Conv")) return 1;
  return std::nullopt;
}

bool is_recurrent(std::string_view op) { return op.ends_with("LSTM") || op == "GRU" || op == "RNN"; }

std::optional<double> movement_cost(const KernelCall& call) {
  const std::string& op = call.node.op_type;
  const Operand& result = call.output();
  const auto axis = call.node.attribute<std::int64_t>("axis");
  if (kViews.contains(op)) return -30;
  if (op == "Transpose") return transpose_cost(call);
  if (op == "Gather")
    return copy_cost(result, cells_from(call.input(0), axis) / call.input(0).size(axis), 2.5);
  if (op == "Concat") {
    const auto parts = static_cast<double>(call.inputs.size());
    return (30 * parts) + copy_cost(result, cells_from(result, axis) / parts, 1.3);
  }
  if (op == "Split")
    return (80 * static_cast<double>(call.outputs.size())) + copy_cost(call.input(0), result.size(-1), 3);
  if (is_one_of(op, {"Slice", "Pad"})) return 110 + copy_cost(result, result.size(-1), 3);
  if (is_one_of(op, {"Expand", "Tile"}))
    return 80 + copy_cost(result, result.size(-1), call.input(0).size(-1) == 1 ? 20 : 2);
  if (is_one_of(op, {"GatherElements", "ScatterElements"})) return 100 + (0.5 * result.cells());
  if (is_one_of(op, {"GatherND", "ScatterND"}))
    return 200 + (kCopy * result.cells()) + (4.5 * call.input(1).cells());
  return std::nullopt;
}

}  // namespace

double Operand::cells() const { return product_of(shape); }

double Operand::size(std::int64_t axis) const {
  if (axis < 0) axis += std::ssize(shape);
  return axis >= 0 && axis < std::ssize(shape) ? shape[static_cast<std::size_t>(axis)] : 1;
}

const Operand& KernelCall::input(std::size_t position) const {
  static const Operand kOmitted;
  return position < inputs.size() ? inputs[position] : kOmitted;
}

double weight_bytes(const KernelCall& call) {
  const std::string& op = call.node.op_type;
  if (!weights_position(op) && !is_recurrent(op) && !op.ends_with("Attention")) return 0;
  double bytes = 0;
  for (const Operand& input : call.inputs) bytes += input.is_constant ? 4 * width(input) * input.cells() : 0;
  return bytes;
}

double layer_norm_cost(const Operand& rows, bool adds_residual) {
  return 100 + (rows.cells() * (adds_residual ? 0.65 + (4 / std::max(rows.size(-1), 1.0)) : 3.7));
}

double gelu_cost(const Operand& input) { return kCellwise.at("Gelu") * input.cells(); }

double kernel_cost(const KernelCall& call, double model_bytes) {
  const std::string& op = call.node.op_type;
  const Operand& input = call.input(0);
  const Operand& result = call.output();
  if (result.cells() == 0) return 0;
  if (const auto position = weights_position(op)) {
    return op.contains("Conv") ? convolution_cost(call, *position, model_bytes)
                               : matrix_product_cost(call, *position, model_bytes);
  }
  // Squares and cubes, the usual powers, are products.
  if (op == "Pow" && call.input(1).cells() == 1) return cellwise_cost(call, 0.25);
  if (const auto each = kCellwise.find(op); each != kCellwise.end()) return cellwise_cost(call, each->second);
  if (const auto cost = movement_cost(call)) return *cost;
  if (op == "Where") return 330 + cellwise_cost(call, kPlainLoop);
  if (op == "Einsum") return einsum_cost(call);
  if (is_recurrent(op)) return recurrent_cost(call, model_bytes);
  if (op.ends_with("Attention")) return fused_attention_cost(call, model_bytes);
  if (op.ends_with("Softmax"))
    return softmax_cost(input.cells(), input.size(call.node.attribute<std::int64_t>("axis")));
  if (op.ends_with("LayerNormalization")) return layer_norm_cost(result, op != "LayerNormalization");
  if (op.starts_with("Reduce")) return reduction_cost(call);
  if (op.starts_with("TreeEnsemble")) return forest_cost(call);
  if (op.starts_with("SVM")) return support_vector_cost(call);
  if (op.ends_with("Pool")) return 150 + (input.cells() * (op.contains("Average") ? 0.9 : 0.2));
  if (op == "TopK")
    return 200 + (1.2 * input.cells()) + (5 * result.cells() * std::log2(1 + result.size(-1)));
  if (is_one_of(op, {"CumSum", "OneHot"})) return 100 + (2 * result.cells());
  return 50 + (kPlainLoop * std::max(input.cells(), result.cells()));
}

}  // namespace onnx2expr::partition
