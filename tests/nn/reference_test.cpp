#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ops/operands.hpp"

namespace onnx2expr::testing {
namespace {

/// Varied numbers between -1 and 1.
Tensor waves(const Shape& shape, double phase = 0) {
  std::vector<double> cells(cell_count(shape));
  for (std::size_t i = 0; i < cells.size(); ++i)
    cells[i] = std::sin(phase + 1.7 * static_cast<double>(i * i + 1));
  return floats(shape, cells);
}

Tensor integers(ElementType type, const Shape& shape, std::int64_t low, std::int64_t high) {
  std::vector<std::int64_t> cells(cell_count(shape));
  for (std::int64_t i = 0; i < std::ssize(cells); ++i) cells[i] = high - i * 37 % (high - low + 1);
  return Tensor::from_int64s(type, shape, cells);
}

/// With every operand as a run-time input, or with all but x as constants.
struct Case {
  std::string nodes;
  Tensors operands;
  std::string outputs = "y";

  std::string model(int opset, bool has_constants) const {
    Tensors constants = has_constants ? operands : Tensors{};
    constants.erase("x");
    return Nodes{nodes, "", opset, outputs}.model(operands, constants);
  }
  Tensors inputs(bool has_constants) const {
    return has_constants ? Tensors{{"x", operands.at("x")}} : operands;
  }
};

void check_case(const Case& test, int opset, const std::vector<Tensor>& expected) {
  for (const bool has_constants : {false, true}) {
    CAPTURE(test.nodes, opset, has_constants);
    check_outputs(test.model(opset, has_constants), test.inputs(has_constants), expected);
  }
}

void check_against_onnx_runtime(const Case& test, int opset = 17) {
  CAPTURE(test.nodes);
  check_case(test, opset, run_onnx_runtime(test.model(opset, false), test.operands));
}

}  // namespace

TEST_CASE("Opsets that ONNX Runtime no longer runs mean what their successors mean") {
  struct Row {
    int opset;
    std::string old_nodes;
    std::string new_nodes;
  };
  const Tensors operands{{"x", waves({2, 3, 2, 3})},     {"c", floats({3}, {0.5, 2, 1.25})},
                         {"w", waves({2, 3, 2, 2}, 1)},  {"t", waves({3, 2, 2, 2}, 2)},
                         {"steps", waves({3, 1, 2}, 3)}, {"r1", waves({1, 2, 2}, 4)},
                         {"r3", waves({1, 6, 2}, 5)},    {"r4", waves({1, 8, 2}, 6)}};
  const std::vector<Row> rows{
      {1, "y = Relu <consumed_inputs = [0]> (x)", "y = Relu(x)"},
      {1, "y = Selu(x)", "y = Selu <alpha = 1.6732, gamma = 1.0507> (x)"},
      {1, "y = Elu <alpha = 0.5> (x)"},
      {1, "y = LeakyRelu(x)"},
      {1, "y = HardSigmoid(x)"},
      {1, "y = Softmax(x)"},
      {1, "y = LogSoftmax <axis = 2> (x)"},
      {1, "y = Hardmax(x)"},
      {6, "y = PRelu(x, c)", "slope = Unsqueeze <axes = [1, 2]> (c) y = PRelu(x, slope)"},
      {6, "y = Dropout <is_test = 1> (x)", "y = Identity(x)"},
      {1, "y = BatchNormalization <consumed_inputs = [0, 0, 0, 1, 1], is_test = 1> (x, c, c, c, c)",
       "y = BatchNormalization(x, c, c, c, c)"},
      {6, "y = BatchNormalization <is_test = 1> (x, c, c, c, c)", "y = BatchNormalization(x, c, c, c, c)"},
      {1, "y = InstanceNormalization(x, c, c)"},
      {1, "y = LRN <size = 3> (x)"},
      {1, "y = Conv <pads = [1, 0, 0, 1]> (x, w)"},
      {1, "y = ConvTranspose <strides = [2, 1]> (x, t)"},
      {1, "y = MaxPool <kernel_shape = [2, 2], pads = [1, 1, 0, 0]> (x)"},
      {1, "y = AveragePool <kernel_shape = [2, 2], pads = [1, 1, 0, 0]> (x)"},
      {1, "y = LpPool <kernel_shape = [2, 2], p = 3.0> (x)", "y = LpPool <kernel_shape = [2, 2], p = 3> (x)"},
      {1, "y = GlobalLpPool(x)"},
      {1, R"(y = Upsample <height_scale = 2.0, width_scale = 3.0, mode = "bilinear"> (x))",
       R"(y = Upsample <scales = [1.0, 1.0, 2.0, 3.0], mode = "linear"> (x))"},
      {1, "y = RNN <hidden_size = 2> (steps, r1, r1)"},
      {1, "y, h = GRU <hidden_size = 2> (steps, r3, r3)"},
      {3, "y = GRU <hidden_size = 2, linear_before_reset = 1> (steps, r3, r3)"},
      {1, "y = LSTM <hidden_size = 2, output_sequence = 1> (steps, r4, r4)",
       "y = LSTM <hidden_size = 2> (steps, r4, r4)"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.old_nodes);
    const Case successor{row.new_nodes.empty() ? row.old_nodes : row.new_nodes, operands};
    check_case({row.old_nodes, operands}, row.opset, run_onnx_runtime(successor.model(7, false), operands));
  }
}

TEST_CASE("Each opset keeps its own meaning") {
  const Tensors operands{{"x", waves({2, 4, 3})},
                         {"each", floats({4, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3})},
                         {"groups", waves({2})},
                         {"channels", waves({4})}};
  for (const int opset : {11, 13}) {
    check_against_onnx_runtime({"y = Softmax(x)", operands}, opset);
    check_against_onnx_runtime({"y = LogSoftmax <axis = 1> (x)", operands}, opset);
    check_against_onnx_runtime({"y = Hardmax <axis = 0> (x)", operands}, opset);
  }
  check_against_onnx_runtime({"y = BatchNormalization <spatial = 0> (x, each, each, each, each)", operands},
                             7);
  check_against_onnx_runtime({"y = LayerNormalization <axis = 1> (x, each, each)", operands}, 12);
  check_against_onnx_runtime({"y = GroupNormalization <num_groups = 2> (x, channels, channels)", operands},
                             21);

  const Case per_channel{
      "i = Constant <value_ints = [0, 0, 1, 1]> () s = Gather(groups, i) y = GroupNormalization <num_groups "
      "= 2> (x, s, s)",
      operands};
  check_case({"y = GroupNormalization <num_groups = 2> (x, groups, groups)", operands}, 18,
             run_onnx_runtime(per_channel.model(21, false), operands));
}

TEST_CASE("ONNX Runtime's fused operators") {
  const Tensors operands{{"x", waves({2, 3, 4})},
                         {"skip", waves({2, 3, 4}, 1)},
                         {"m", waves({4, 4}, 2)},
                         {"v", waves({4}, 3)},
                         {"qkv", waves({4, 12}, 4)},
                         {"bias", waves({12}, 5)},
                         {"headed", waves({2, 2, 5, 2}, 6)},
                         {"ids", integers(ElementType::Int32, {2, 3}, 0, 3)},
                         {"mask", Tensor::from_int64s(ElementType::Int32, {2, 3}, {1, 1, 0, 1, 0, 1})},
                         {"spans", Tensor::from_int64s(ElementType::Int32, {4}, {2, 3, 0, 1})}};
  const std::vector<Case> cases{
      {R"(y = com.microsoft.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2, transB = 1> (m, m, v))"},
      {"y = com.microsoft.FusedMatMul <alpha = 0.5, transB = 1> (x, skip)"},
      {"y = com.microsoft.FusedMatMul <transA = 1, transB = 1> (v, m)"},
      {"y = com.microsoft.Gelu(x)"},
      {"y = com.microsoft.BiasGelu(x, v)"},
      {"y = com.microsoft.FastGelu(x, v)"},
      {"y = com.microsoft.QuickGelu(x)"},
      {R"(y, "", "", total = com.microsoft.SkipLayerNormalization(x, skip, v, v, v))", {}, "y, total"},
      {"y, n, total = com.microsoft.EmbedLayerNormalization(ids, ids, m, m, m, v, v, mask)",
       {},
       "y, n, total"},
      {"y = com.microsoft.Attention <num_heads = 2> (x, qkv, bias, mask)"},
      {"y = com.microsoft.Attention <num_heads = 2> (x, qkv, bias, spans)"},
      {"y = com.microsoft.Attention <num_heads = 1, mask_filter_value = -1.5, unidirectional = 1> (x, qkv, "
       "bias, mask)"},
      {"y = com.microsoft.MultiHeadAttention <num_heads = 2> (x, skip, skip, bias, mask)"},
      {"y = com.microsoft.MultiHeadAttention <num_heads = 2> (x, headed, headed)"},
  };
  for (const Case& test : cases) check_against_onnx_runtime({test.nodes, operands, test.outputs});
}

TEST_CASE("ONNX Runtime's quantized operators") {
  const Tensors operands{
      {"x", waves({2, 3, 4})},
      {"q", integers(ElementType::UInt8, {2, 3, 4}, 0, 255)},
      {"q_zero", integers(ElementType::UInt8, {}, 0, 120)},
      {"w", integers(ElementType::Int8, {4, 12}, -63, 63)},
      {"w_zero", integers(ElementType::Int8, {12}, -5, 5)},
      {"scale", floats({}, {0.011})},
      {"scales", floats({12}, {0.01, 0.02, 0.03, 0.01, 0.02, 0.03, 0.01, 0.02, 0.03, 0.01, 0.02, 0.03})},
      {"bias", waves({12})},
      {"lengths", integers(ElementType::Int32, {2}, 2, 3)}};
  for (const char* nodes : {
           "y = com.microsoft.DynamicQuantizeMatMul(x, w, scale)",
           "y = com.microsoft.DynamicQuantizeMatMul(x, w, scales, w_zero, bias)",
           "y = com.microsoft.MatMulIntegerToFloat(q, w, scale, scales, q_zero, w_zero, bias)",
           "y = com.microsoft.QAttention <num_heads = 2> (q, w, bias, scale, scales, lengths, q_zero, "
           "w_zero)",
       }) {
    check_against_onnx_runtime({nodes, operands});
  }
}

TEST_CASE("Attention with masks of bools") {
  const Tensors operands{
      {"x", waves({1, 2, 3, 2})},
      {"some", Tensor::from_int64s(ElementType::Bool, {3, 3}, {1, 0, 1, 1, 1, 0, 0, 1, 1})},
      {"empty_row", Tensor::from_int64s(ElementType::Bool, {3, 3}, {1, 0, 1, 0, 0, 0, 1, 1, 1})}};
  check_against_onnx_runtime({"y = Attention <is_causal = 1> (x, x, x, some)", operands}, 23);
  check_against_onnx_runtime({"y = Attention(x, x, x, empty_row)", operands}, 23);
}

TEST_CASE("Recurrent layers over long sequences") {
  const auto check_layer = [](const std::string& op, std::int64_t gates) {
    const std::int64_t steps = 200;
    const Case test{text("all, y = {} (x, w, w, b, lengths)", op),
                    {{"x", waves({steps, 1, 2})},
                     {"w", waves({1, 2 * gates, 2}, 1)},
                     {"b", waves({1, 4 * gates}, 2)},
                     {"lengths", integers(ElementType::Int32, {1}, 0, steps - 2)}}};
    check_against_onnx_runtime(test);
  };
  check_layer("RNN <hidden_size = 2>", 1);
  check_layer("GRU <hidden_size = 2, linear_before_reset = 1>", 3);
  check_layer("LSTM <hidden_size = 2>", 4);
}

TEST_CASE("A recurrent layer hands each activation its own parameters") {
  check_against_onnx_runtime(
      {R"(y = LSTM <hidden_size = 2, activations = ["HardSigmoid", "Tanh", "LeakyRelu"], activation_alpha = [0.3, 0.1], activation_beta = [0.4]> (x, w, w))",
       {{"x", waves({3, 2, 2})}, {"w", waves({1, 8, 2}, 1)}}});
}

}  // namespace onnx2expr::testing
