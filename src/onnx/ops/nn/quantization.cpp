#include "onnx/builder/operands.hpp"
#include "onnx/ops/family.hpp"
#include "onnx/ops/nn/activations.hpp"
#include "onnx/ops/nn/quantized.hpp"

namespace onnx2expr::ops {
namespace {

/// A scale or zero point of QuantizeLinear or DequantizeLinear, ready to broadcast to the input.
Value spread(const Context& op, const Value& parameter) {
  if (!parameter || parameter.rank() == 0) return parameter;
  const Value x = op.input(0);
  const int axis = x.axis(op.integer("axis", 1));
  const std::int64_t block = op.integer("block_size", 0);
  if (block <= 0)
    return along(expect_shape(parameter, "a scale or zero point", {x.size(axis)}), axis, x.rank());

  Shape blocks = x.shape();
  blocks[axis] = x.size(axis) / block + (x.size(axis) % block > 0 ? 1 : 0);
  return remap(expect_shape(parameter, "a scale or zero point", blocks), x.shape(), [&](Indices address) {
    address[axis] = floor(address[axis] / static_cast<double>(block));
    return address;
  });
}

ElementType type_attribute(const Context& op, std::string_view name, ElementType fallback) {
  const std::int64_t number = op.integer(name, 0);
  return number == 0 ? fallback : load::element_type_numbered(number);
}

Value lower_quantize_linear(Context& op) {
  const Value zero_point = spread(op, zero_point_input(op, 2));
  const ElementType scale_type = op.input(1).type();
  const ElementType precision =
      type_attribute(op, "precision", is_floating(scale_type) ? scale_type : ElementType::Float);
  const Value steps = retype(cast(op.input(0), precision) / cast(spread(op, scale_input(op, 1)), precision),
                             ElementType::Float);
  return to_integers(retype(cast(steps, precision), ElementType::Float), zero_point,
                     zero_point ? zero_point.type() : type_attribute(op, "output_dtype", ElementType::UInt8));
}

Value lower_dequantize_linear(Context& op) {
  const Value y =
      dequantize({op.input(0), spread(op, scale_input(op, 1)), spread(op, zero_point_input(op, 2))});
  return cast(y, type_attribute(op, "output_dtype", op.input(1).type()));
}

Values lower_dynamic_quantize_linear(Context& op) {
  const Quantized y = quantize_dynamically(op.input(0));
  return {y.cells, y.scale, y.zero_point};
}

Value lower_matmul_integer(Context& op) {
  return integer_matmul({op.input(0), {}, zero_point_input(op, 2)},
                        {op.input(1), {}, zero_point_input(op, 3)});
}

Value lower_conv_integer(Context& op) {
  return integer_conv(op, {op.input(0), {}, zero_point_input(op, 2)},
                      {op.input(1), {}, zero_point_input(op, 3)});
}

Value lower_qlinear_matmul(Context& op) {
  const Quantized left = quantized_input(op, 0);
  const Quantized right = quantized_input(op, 3);
  return requantize(op, 6, integer_matmul(left, right), product_scale(left, right));
}

Value lower_qlinear_conv(Context& op) {
  const Quantized x = quantized_input(op, 0);
  const Quantized filters = quantized_input(op, 3);
  const Value product = integer_conv(op, x, filters);
  return requantize(op, 6, plus_optional(product, per_channel(op.optional_input(8), product)),
                    settled(x.scale * per_channel(filters.scale, product)));
}

// ONNX Runtime's own operators.

/// By the scale at `position` and the zero point after it.
Value quantize_output(const Context& op, int position, const Value& x, ElementType type) {
  return to_integers(x / scale_input(op, position), zero_point_input(op, position + 1), type);
}

Value lower_dynamic_quantize_matmul(Context& op) {
  return plus_optional(dequantized_matmul(quantize_dynamically(op.input(0)), quantized_input(op, 1)),
                       op.optional_input(4));
}

Value lower_matmul_integer_to_float(Context& op) {
  const Value product = dequantized_matmul({op.input(0), scale_input(op, 2), zero_point_input(op, 4)},
                                           {op.input(1), scale_input(op, 3), zero_point_input(op, 5)});
  return retype(plus_optional(product, op.optional_input(6)), op.input(2).type());
}

Value lower_qgemm(Context& op) {
  Quantized left = quantized_input(op, 0);
  Quantized right = quantized_input(op, 3);
  if (op.flag("transA")) left.cells = transpose(left.cells, {1, 0});
  if (op.flag("transB")) right.cells = transpose(right.cells, {1, 0});
  const Value product = plus_optional(integer_matmul(left, right), op.optional_input(6));
  const Value scale = settled(settled(left.scale * op.number("alpha", 1)) * right.scale);
  return op.has_input(7) ? requantize(op, 7, product, scale) : cast(product, ElementType::Float) * scale;
}

template <Value (*kCombine)(const Operand&, const Operand&)>
Value lower_qlinear_binary(Context& op) {
  const Value y = kCombine(dequantize(quantized_input(op, 0)), dequantize(quantized_input(op, 3)));
  return quantize_output(op, 6, y, op.input(0).type());
}

Value lower_qlinear_activation(Context& op) {
  const std::string name = op.node().op_type.substr(std::string_view("QLinear").size());
  const Activation activation = activation_named(name).with_attributes(op);
  return quantize_output(op, 3, activation(dequantize(quantized_input(op, 0))), op.input(0).type());
}

Value lower_qlinear_concat(Context& op) {
  Values parts{dequantize(quantized_input(op, 2))};
  for (int first = 5; first < op.input_count(); first += 3)
    parts.push_back(dequantize(quantized_input(op, first)));
  return quantize_output(op, 0, concat(parts, op.integer("axis")), op.input(2).type());
}

Value lower_qlinear_where(Context& op) {
  const Value y = select(op.input(0), dequantize(quantized_input(op, 1)), dequantize(quantized_input(op, 4)));
  return quantize_output(op, 7, y, op.input(1).type());
}

Value lower_qlinear_global_average_pool(Context& op) {
  const Quantized x = quantized_input(op, 0);
  const int rank = expect_rank_from(x.cells, "X", 3).rank();
  const Integers axes = op.flag("channels_last") ? axes_between(1, rank - 1) : spatial_axes(x.cells);
  const Value totals = sum(centered(x.cells, x.zero_point), axes, kKeepAxes);
  const double count = static_cast<double>(x.cells.size()) / static_cast<double>(totals.size());
  // In ONNX Runtime's order, which decides the last bit and so the way that a half rounds.
  const Value factor = settled(x.scale / settled(scale_input(op, 3) * count));
  return to_integers(cast(totals, ElementType::Float) * factor, zero_point_input(op, 4), x.cells.type());
}

Value lower_qlinear_softmax(Context& op) {
  const Value x = dequantize(quantized_input(op, 0));
  const Value probabilities = softmax(x, softmax_axes(x, op.integer("axis", -1), op.integer("opset")));
  // ONNX Runtime cuts the number of steps in a probability of 1 to a whole number.
  return to_integers(probabilities * floor(1 / scale_input(op, 3)), zero_point_input(op, 4),
                     op.input(0).type());
}

/// The numbers of `bits` bits in each row of bytes, the lowest bits first, as [row, number].
Value unpack(const Value& bytes, std::int64_t rows, std::int64_t bits) {
  Integers units;
  for (std::int64_t shift = 0; shift < 8; shift += bits) units.push_back(std::int64_t{1} << shift);
  const Value numbers = mod(unsqueeze(bytes, {-1}) / bytes.builder().integers(units), 1 << bits);
  return cast(reshape(numbers, {rows, -1}), ElementType::Float);
}

/// As [column, block, 1], or one number for all.
Value block_zero_points(const Context& op, std::int64_t columns, std::int64_t blocks, std::int64_t bits) {
  if (!op.has_input(3)) return op.build().scalar(ElementType::Float, 1 << (bits - 1));
  const Value given = op.input(3);
  const Value numbers = is_floating(given.type()) ? given : slice(unpack(given, columns, bits), 1, 0, blocks);
  return reshape(numbers, {columns, blocks, 1});
}

Value lower_matmul_n_bits(Context& op) {
  if (op.has_input(4))
    unsupported("g_idx is deprecated. Quantize the model again without reordering its groups");
  const std::int64_t bits = op.integer("bits", 4);
  check(bits == 2 || bits == 4 || bits == 8, "expected 2, 4 or 8 bits, found {}", bits);
  const std::int64_t columns = op.integer("N");
  const Value cells = reshape(unpack(op.input(1), columns, bits), {columns, -1, op.integer("block_size")});
  const Value scales = reshape(op.input(2), {columns, cells.size(1), 1});
  const Value weights = flatten((cells - block_zero_points(op, columns, cells.size(1), bits)) * scales, 1);
  const Value product = matmul(op.input(0), transpose(slice(weights, 1, 0, op.integer("K")), {1, 0}));
  return retype(plus_optional(product, op.optional_input(5)), op.input(0).type());
}

}  // namespace

void register_quantization(Registry& registry) {
  registry.add("QuantizeLinear", lower_quantize_linear, "To 8- and 16-bit integers");
  registry.add("DequantizeLinear", lower_dequantize_linear, "From 8- to 32-bit integers");
  registry.add("DynamicQuantizeLinear", lower_dynamic_quantize_linear);
  registry.add("MatMulInteger", lower_matmul_integer);
  registry.add("ConvInteger", lower_conv_integer);
  registry.add("QLinearMatMul", lower_qlinear_matmul);
  registry.add("QLinearConv", lower_qlinear_conv);

  registry.add("com.microsoft.QuantizeLinear", lower_quantize_linear);
  registry.add("com.microsoft.DequantizeLinear", lower_dequantize_linear);
  registry.add("com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul);
  registry.add("com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float);
  registry.add("com.microsoft.QGemm", lower_qgemm);
  registry.add("com.microsoft.QLinearAdd", lower_qlinear_binary<(operator+)>);
  registry.add("com.microsoft.QLinearMul", lower_qlinear_binary<(operator*)>);
  registry.add("com.microsoft.QLinearSigmoid", lower_qlinear_activation);
  registry.add("com.microsoft.QLinearLeakyRelu", lower_qlinear_activation);
  registry.add("com.microsoft.QLinearConcat", lower_qlinear_concat);
  registry.add("com.microsoft.QLinearWhere", lower_qlinear_where);
  registry.add("com.microsoft.QLinearGlobalAveragePool", lower_qlinear_global_average_pool);
  registry.add("com.microsoft.QLinearSoftmax", lower_qlinear_softmax);
  registry.add(
      "com.microsoft.MatMulNBits", lower_matmul_n_bits,
      "The weights are unpacked to floats, and the product has float precision at every `accuracy_level`");
}

}  // namespace onnx2expr::ops
