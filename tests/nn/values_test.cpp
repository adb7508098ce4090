#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ir/walk.hpp"
#include "onnx/builder/value.hpp"
#include "ops/operands.hpp"

namespace onnx2expr::testing {
namespace {

using graph::kInfinity;
using graph::kNan;

constexpr Closeness kRelative{.relative = 1e-5, .absolute = 0};

/// With x as a run-time input, and as a constant.
void check_nodes(const std::string& nodes, const Tensor& x, const Tensor& expected, Tensors constants = {},
                 Closeness closeness = kRelative) {
  CAPTURE(nodes);
  const std::string source = text("g ({}) => (y) {{ {} }}", declaration("x", x), nodes);
  check_outputs(model_from_text(source, constants), {{"x", x}}, {expected}, {}, closeness);
  constants["x"] = x;
  check_outputs(model_from_text(source, constants), {}, {expected}, {}, closeness);
}

Tensor filled(ElementType type, const Shape& shape, double number) {
  return Tensor::from_doubles(type, shape, std::vector(cell_count(shape), number));
}

}  // namespace

TEST_CASE("Tiny results keep their relative accuracy") {
  check_nodes("y = Softplus(x)", floats({5}, {-80, -20, -10, 0, 1000}),
              floats({5}, {std::exp(-80), std::exp(-20), std::log1p(std::exp(-10)), std::log(2), 1000}));
  check_nodes("y = Sigmoid(x)", floats({2}, {-80, -20}), floats({2}, {std::exp(-80), std::exp(-20)}));
  check_nodes("y = Softmax(x)", floats({3}, {1000, 950, 980}),
              floats({3}, {1, std::exp(-50), std::exp(-20)}));
  check_nodes("y = LogSoftmax(x)", floats({3}, {1000, 500, -1000}), floats({3}, {0, -500, -2000}));
  check_nodes("y = LogSoftmax(x)", floats({2}, {0, -30}), floats({2}, {-std::exp(-30), -30}));
}

TEST_CASE("Activations keep NaN and infinity apart") {
  const Tensor x = floats({4}, {kNan, kInfinity, -kInfinity, -2});
  check_nodes("y = Relu(x)", x, floats({4}, {kNan, kInfinity, 0, 0}));
  check_nodes("y = LeakyRelu <alpha = 0.5> (x)", x, floats({4}, {kNan, kInfinity, -kInfinity, -1}));
  check_nodes("y = Elu <alpha = 2.0> (x)", x, floats({4}, {kNan, kInfinity, -2, 2 * std::expm1(-2)}));
  check_nodes("y = HardSigmoid(x)", x, floats({4}, {kNan, 1, 0, 0.1}));
  check_nodes("y = ThresholdedRelu(x)", x, floats({4}, {0, kInfinity, 0, 0}));
  check_nodes("y = PRelu(x, slope)", floats({3}, {1, 2, -3}), floats({3}, {1, 2, -kInfinity}),
              {{"slope", floats({3}, {kNan, kInfinity, kInfinity})}});
  check_nodes("y = Softmax(x)", floats({3}, {-kInfinity, 1, 1}), floats({3}, {0, 0.5, 0.5}));
}

TEST_CASE("Quantizing rounds halves to even, and saturates") {
  check_nodes("y = QuantizeLinear(x, scale, zero)",
              floats({8}, {0.25, 0.75, -0.25, -0.75, 1e9, -kInfinity, kInfinity, kNan}),
              Tensor::from_int64s(ElementType::Int8, {8}, {1, 3, 1, -1, 127, -128, 127, -128}),
              {{"scale", floats({}, {0.5})}, {"zero", filled(ElementType::Int8, {}, 1)}});
  check_nodes("q, y, zero = DynamicQuantizeLinear(x)", floats({2}, {0, 0}), floats({}, {1}));
}

TEST_CASE("An integer product is exact, and uses floats where they hold it") {
  const auto model = [](std::int64_t depth) {
    std::vector<std::int64_t> weights(depth, 127);
    weights.front() = 126;
    return model_from_text(text("g (uint8[1,{}] x) => (y) {{ y = MatMulInteger(x, w) }}", depth),
                           {{"w", Tensor::from_int64s(ElementType::Int8, {depth, 1}, weights)}});
  };
  // The bytes are centered, and 128 * (127 * depth - 1) passes 2^24 between the last two.
  for (const std::int64_t depth : {520, 1032, 1034}) {
    check_outputs(model(depth), {{"x", filled(ElementType::UInt8, {1, depth}, 255)}},
                  {Tensor::from_int64s(ElementType::Int32, {1, 1}, {255 * (127 * depth - 1)})});
  }
  const auto product_cells = [&](std::int64_t depth) {
    const ir::Program program = shipped_program(model(depth));
    const std::vector<ir::Expr> nodes = ir::postorder(std::vector{program.outputs.front().value});
    const auto is_product = [](ir::Expr node) { return node.is(ir::BinaryOp::Mul); };
    return std::ranges::find_if(nodes, is_product)->type().cell();
  };
  CHECK(product_cells(1032) == ir::CellType::Float);
  CHECK(product_cells(1034) == ir::CellType::Double);
}

TEST_CASE("Padding never wins a MaxPool") {
  check_nodes("m, y = MaxPool <kernel_shape = [2], pads = [1, 1]> (x)",
              filled(ElementType::UInt8, {1, 1, 2}, 0), int64s({1, 1, 3}, {0, 0, 1}));
  check_nodes("y = MaxPool <kernel_shape = [2], pads = [1, 0]> (x)", floats({1, 1, 2}, {-5, -7}),
              floats({1, 1, 2}, {-5, -5}));
}

TEST_CASE("auto_pad allows for dilations, and never cuts") {
  const Tensor x = floats({1, 1, 5}, {1, 2, 3, 4, 5});
  check_nodes(R"(y = Conv <auto_pad = "SAME_UPPER", dilations = [2]> (x, w))", x,
              floats({1, 1, 5}, {20, 31, 42, 53, 4}), {{"w", floats({1, 1, 2}, {1, 10})}});
  check_nodes(R"(y = MaxPool <auto_pad = "SAME_LOWER", kernel_shape = [1], strides = [5]> (x))", x,
              floats({1, 1, 1}, {1}));
}

TEST_CASE("Det exchanges rows, and gives 0 for a singular matrix") {
  check_nodes("y = Det(x)", floats({2, 3, 3}, {0, 1, 0, 0, 0, 2, 3, 0, 0, 0, 1, 2, 0, 3, 4, 0, 5, 6}),
              floats({2}, {6, 0}));
}

TEST_CASE("TfIdfVectorizer counts strings") {
  check_outputs(model_from_text(R"(g (string[4] x) => (y) {
      y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 0, ngram_counts = [0, 2],
                           ngram_indexes = [0, 1, 2], pool_strings = ["red", "shoe", "red", "shoe"]> (x) })"),
                {{"x", Tensor::from_strings({4}, {"red", "shoe", "red", "hat"})}}, {floats({3}, {2, 1, 1})});
}

TEST_CASE("A neural operator that cannot be lowered says why") {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"on = Constant <value = bool {1}> () y = Dropout(x, , on)", "evaluation mode"},
      {"y = Conv <group = 3> (x, x)", "group to be a positive divisor of 2, found 3"},
      {"y = Conv <strides = [0]> (x, x)", "strides from 1"},
      {"y = Conv <pads = [1]> (x, x)", "2 entries in pads"},
      {"y = Conv <pads = [9223372036854775807, 9223372036854775807]> (x, x)", "pads from 0"},
      {R"(y = Conv <auto_pad = "SAME"> (x, x))", "found 'SAME'"},
      {"y = MaxPool <kernel_shape = [4]> (x)", "spans 4"},
      {"y = MaxPool <kernel_shape = [1, 1]> (x)", "a kernel size for each"},
      {"y = GRU <hidden_size = 3> (x, x, x)", "expected W of shape [1,9,3], found [1,2,3]"},
      {R"(y = RNN <direction = "up"> (x, x, x))", "found 'up'"},
      {"y = RNN(long, cell, cell)", "the limit is 4096"},
      {R"(y = RNN <activations = ["Step"]> (cell, cell, cell))", "found 'Step'"},
      {"y = LayerNormalization(cell, x)", "of shape [1,1,1], found [1,2,3]"},
      {"y = com.microsoft.Attention <num_heads = 0> (x, matrix)", "num_heads"},
      {"y = com.microsoft.Attention <num_heads = 1, do_rotary = 1> (x, matrix)", "CPU provider"},
      {"y = com.microsoft.FusedGemm(matrix, matrix)", "activation"},
      {"y = Resize(x, , scales)", "--pin"},
  };
  for (const auto& [nodes, reason] : rows) {
    const std::string message =
        refusal(model_from_text(text("g (float[1,2,3] x, float[3,3] matrix, float[1,1,1] cell, "
                                     "float[5000,1,1] long, float[3] scales) => (y) {{ {} }}",
                                     nodes)));
    CAPTURE(nodes, message, reason);
    CHECK(message.contains(reason));
  }
}

}  // namespace onnx2expr::testing
