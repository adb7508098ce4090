#include "onnx/builder/operands.hpp"
#include "onnx/ops/family.hpp"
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
}

}  // namespace onnx2expr::ops
