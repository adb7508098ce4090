#include "differential/recipes.hpp"

namespace onnx2expr::testing {
namespace {

void scale(Draft& node, const Shape& shape = {}) { node.ranged(Float, shape, 0.005, 0.05); }

Tensor bytes(Draft& node, ElementType type, const Shape& shape) {
  return type == UInt8 ? node.ranged(type, shape, 0, 255) : node.ranged(type, shape, -128, 127);
}

/// Without VNNI instructions, ONNX Runtime saturates a pair of products at 16 bits. These cannot reach that.
void weights(Draft& node, ElementType type, const Shape& shape) {
  node.ranged(type, shape, type == UInt8 ? 0 : -63, 63);
}

/// Cells, a scale and a zero point.
void quantized(Draft& node, ElementType type, const Shape& shape) {
  bytes(node, type, shape);
  scale(node);
  bytes(node, type, {});
}

void output_parameters(Draft& node, ElementType type) {
  node.ranged(Float, {}, 0.01, 0.2);
  bytes(node, type, {});
}

/// For the whole tensor, along an axis, or in blocks.
Shape parameter_shape(Draft& node, const Tensor& x) {
  if (node.opset() < 13 || x.rank() == 0 || node.chance(40)) return {};
  const int axis = node.axis(x.rank());
  Shape shape = x.shape();
  if (node.opset() < 21 || node.op().starts_with("com.") || node.chance(50)) return {shape[axis]};
  shape[axis] = (shape[axis] + 1) / node.integer("block_size", 2);
  return shape;
}

void quantize(Draft& node) {
  const Shape shape = parameter_shape(node, node.operand({Float}));
  node.given(Tensor::from_doubles(Float, shape,
                                  std::vector(cell_count(shape), node.one_of({0.5, 0.1, 0.02, 1.0 / 6}))));
  if (node.optional()) bytes(node, node.one_of({UInt8, Int8, Int16}), shape);
}

void dequantize(Draft& node) {
  const Tensor x = node.operand({UInt8, Int8, Int16, UInt16, Int32});
  const Shape shape = parameter_shape(node, x);
  scale(node, shape);
  if (x.element_type() != Int32 && node.optional()) node.ranged(x.element_type(), shape, 0, 127);
}

struct Product {
  Shape left;
  Shape right;
  /// The shape of the weights' scale and zero point.
  Shape columns;
  ElementType weight_type;
};

/// Some are so deep that floats cannot hold the sums.
Product draw_product(Draft& node) {
  const std::int64_t depth = node.chance(10) ? 2500 : node.between(1, 9);
  const std::int64_t columns = node.between(1, 4);
  return {node.chance(50) ? Shape{2, depth} : Shape{1, 3, depth},
          {depth, columns},
          node.chance(50) ? Shape{} : Shape{columns},
          node.one_of({UInt8, Int8})};
}

void matmul_integer(Draft& node) {
  const Product product = draw_product(node);
  bytes(node, UInt8, product.left);
  weights(node, product.weight_type, product.right);
  if (node.op() != "MatMulInteger") {
    scale(node);
    scale(node, product.columns);
  }
  if (node.optional()) bytes(node, UInt8, {});
  if (node.optional()) weights(node, product.weight_type, product.columns);
  if (node.op() != "MatMulInteger" && node.optional()) node.like(Float, {product.right[1]});
}

void quantized_weights(Draft& node, const Product& product) {
  weights(node, product.weight_type, product.right);
  scale(node, product.columns);
  weights(node, product.weight_type, product.columns);
}

void qlinear_matmul(Draft& node) {
  const Product product = draw_product(node);
  quantized(node, UInt8, product.left);
  quantized_weights(node, product);
  output_parameters(node, UInt8);
}

void dynamic_matmul(Draft& node) {
  Product product = draw_product(node);
  product.right[0] = node.operand({Float}, 2).shape().back();
  quantized_weights(node, product);
  if (node.optional()) node.like(Float, {product.right[1]});
}

void qgemm(Draft& node) {
  Product product = draw_product(node);
  const std::int64_t columns = product.right[1];
  quantized(node, UInt8, node.flag("transA") ? Shape{product.right[0], 2} : Shape{2, product.right[0]});
  if (node.flag("transB")) std::swap(product.right[0], product.right[1]);
  quantized_weights(node, product);
  if (node.optional()) node.ranged(Int32, {columns}, -999, 999);
  if (node.chance(50)) output_parameters(node, UInt8);
  node.number("alpha", {0.5, 1});
}

void quantized_convolution(Draft& node) {
  const bool has_scales = node.op() == "QLinearConv";
  const Tensor x = bytes(node, UInt8, node.list(node.between(3, 4), 1, 4));
  Shape filters = draw_window(node, x, true);
  filters.insert(filters.begin(), {2, x.shape()[1]});
  if (has_scales) {
    scale(node);
    bytes(node, UInt8, {});
  }
  weights(node, UInt8, filters);
  if (!has_scales) {
    if (node.optional()) bytes(node, UInt8, {});
    if (node.optional()) weights(node, UInt8, {});
    return;
  }
  scale(node, node.chance(50) ? Shape{} : Shape{2});
  weights(node, UInt8, {});
  output_parameters(node, UInt8);
  if (node.optional()) node.ranged(Int32, {2}, -999, 999);
}

void quantized_activation(Draft& node) {
  const ElementType type = node.one_of({UInt8, Int8});
  quantized(node, type, node.random_shape(2));
  if (node.op().ends_with("LeakyRelu")) node.number("alpha", {0.3});
  output_parameters(node, type);
}

/// ONNX Runtime's order of operations depends on the processor. A fraction with an odd denominator is never
/// near a half, so here it does not matter.
void quantized_pair(Draft& node) {
  const ElementType type = node.one_of({UInt8, Int8});
  const auto parameters = [&](double step) {
    node.given(Tensor::from_doubles(Float, {}, {step}));
    bytes(node, type, {});
  };
  const Shape shape = bytes(node, type, node.random_shape(2)).shape();
  parameters(node.one_of({1.0, 2.0, 5.0}) / 64);
  bytes(node, type, {shape[1]});
  parameters(node.one_of({1.0, 3.0}) / 64);
  parameters(node.op().ends_with("Add") ? 7.0 / 64 : 255.0 / 4096);
}

void quantized_attention(Draft& node) {
  const Shape x = bytes(node, UInt8, node.list(3, 1, 4)).shape();
  const std::int64_t columns = 6 * node.integer("num_heads", node.between(1, 2));
  const Shape per_column = node.chance(50) ? Shape{} : Shape{columns};
  const ElementType type = node.one_of({UInt8, Int8});
  weights(node, type, {x[2], columns});
  node.like(Float, {columns});
  node.ranged(Float, {}, 0.002, 0.01);
  node.ranged(Float, per_column, 0.002, 0.01);
  if (node.optional()) node.ranged(Int32, {x[0]}, 1, static_cast<double>(x[1]));
  bytes(node, UInt8, {});
  weights(node, type, per_column);
  node.flag("unidirectional");
}

void quantized_softmax(Draft& node) {
  // In ONNX Runtime a probability of 1 overflows, as an int8 or in a row of one cell.
  quantized(node, UInt8, node.list(3, 2, 4));
  node.ranged(Float, {}, 0.0039, 0.01);
  node.given(Tensor::from_doubles(UInt8, {}, {0}));
  node.integer("opset", node.one_of({11, 13}));
  node.axis(3);
}

/// ONNX Runtime 1.24 crashes unless the scales and zero points are constants.
void quantized_where(Draft& node) {
  const Shape shape = node.operand({Bool}, 1).shape();
  for (const double step : {0.02, 0.05, 0.03}) {
    if (node.inputs().size() < 7) bytes(node, UInt8, shape);
    node.fixed(Tensor::from_doubles(Float, {}, {step}));
    node.fixed(Tensor::from_int64s(UInt8, {}, node.list(1, 0, 255)));
  }
}

void quantized_embedding(Draft& node) {
  const Shape ids = node.list(2, 1, 4);
  node.ranged(Int32, ids, 0, 6);
  node.ranged(Int32, ids, 0, 1);
  for (const Shape& shape : {Shape{7, 3}, Shape{4, 3}, Shape{2, 3}, Shape{3}, Shape{3}})
    bytes(node, UInt8, shape);
  node.ranged(Int32, ids, 0, 1);
  for (int i = 0; i < 5; ++i) node.ranged(Float, {}, 0.005, 0.02);
  for (int i = 0; i < 5; ++i) bytes(node, UInt8, {});
  node.attribute("epsilon", "0.01");
  node.outputs(2);
}

void matmul_n_bits(Draft& node) {
  const std::int64_t depth = node.integer("K", node.one_of({16, 20, 48}));
  const std::int64_t columns = node.integer("N", node.between(1, 3));
  const std::int64_t bits = node.integer("bits", node.one_of({4, 4, 8}));
  const std::int64_t blocks = (depth + 15) / node.integer("block_size", 16);
  node.like(Float, {2, depth});
  bytes(node, UInt8, {columns, blocks, 2 * bits});
  scale(node, {columns, blocks});
  if (node.optional()) bytes(node, UInt8, {columns, (blocks * bits + 7) / 8});
  node.omit();
  if (node.optional()) node.like(Float, {columns});
}

}  // namespace

void add_quantized_recipes(Recipes& recipes) {
  recipes.add("QuantizeLinear com.microsoft.QuantizeLinear", kJumps, quantize, 10);
  recipes.add("DequantizeLinear com.microsoft.DequantizeLinear", kSpecials, dequantize, 10);
  recipes.add(
      "DynamicQuantizeLinear", kJumps,
      [](Draft& node) {
        node.operand({Float});
        node.outputs(3);
      },
      11);
  recipes.add("MatMulInteger com.microsoft.MatMulIntegerToFloat", kSmooth, matmul_integer, 10);
  recipes.add("QLinearMatMul", kJumps, qlinear_matmul, 10);
  recipes.add("ConvInteger QLinearConv", kJumps, quantized_convolution, 10);
  recipes.add("com.microsoft.DynamicQuantizeMatMul", kJumps, dynamic_matmul);
  recipes.add("com.microsoft.QGemm", kJumps, qgemm);
  recipes.add("com.microsoft.QAttention", kSmooth, quantized_attention);
  recipes.add("com.microsoft.QLinearAdd com.microsoft.QLinearMul", kJumps, quantized_pair);
  recipes.add("com.microsoft.QLinearSigmoid com.microsoft.QLinearLeakyRelu", kJumps, quantized_activation);
  recipes.add("com.microsoft.QLinearSoftmax", kJumps, quantized_softmax);
  recipes.add("com.microsoft.QEmbedLayerNormalization", kSmooth, quantized_embedding);
  recipes.add("com.microsoft.MatMulNBits", kSmooth, matmul_n_bits);
  recipes.add("com.microsoft.QLinearGlobalAveragePool", kJumps, [](Draft& node) {
    quantized(node, UInt8, node.random_shape(4));
    output_parameters(node, UInt8);
    node.flag("channels_last");
  });
  recipes.add("com.microsoft.QLinearWhere", kJumps, quantized_where);
  recipes.add("com.microsoft.QLinearConcat", kJumps, [](Draft& node) {
    output_parameters(node, UInt8);
    quantized(node, UInt8, {2, 3});
    quantized(node, UInt8, {2, 3});
    node.axis(2);
  });
}

}  // namespace onnx2expr::testing
