#include "ops/nn/quantization.hpp"

#include "graph/layers.hpp"
#include "graph/operands.hpp"
#include "graph/sliding.hpp"
#include "ops/family.hpp"
#include "ops/nn/activations.hpp"

namespace onnx2expr::ops {
namespace {

// A scale that is off by one bit moves cells to the next integer. Vespa computes scalars as doubles, so each
// step toward a scale is `settled`: rounded as float arithmetic would have rounded it.

/// A scale or a zero point for the whole tensor may be written as a vector of one cell.
Value scalar_if_single(const Value& parameter) {
  return parameter && parameter.rank() == 1 && parameter.size() == 1 ? reshape(parameter, {}) : parameter;
}

Value parameter(const Context& op, int position) { return scalar_if_single(op.optional_input(position)); }

Value scale_input(const Context& op, int position) {
  return settled(retype(scalar_if_single(op.input(position)), ElementType::Float));
}

/// Three inputs in a row.
Quantized quantized_input(const Context& op, int first) {
  return {op.input(first), scale_input(op, first + 1), parameter(op, first + 2)};
}

/// An Int32, which the difference of two 8- or 16-bit integers cannot overflow.
Value centered(const Value& cells, const Value& zero_point) {
  const Value wide = retype(cells, ElementType::Int32);
  if (!zero_point || zero_point.uniform() == 0) return wide;
  return expect_shape(wide - retype(zero_point, ElementType::Int32), "the input less its zero point",
                      cells.shape());
}

Value dequantize(const Quantized& x) {
  return cast(centered(x.cells, x.zero_point), ElementType::Float) * x.scale;
}

/// Rounds, shifts and saturates. NaN becomes the lowest integer, as in ONNX Runtime.
Value to_integers(const Value& steps, const Value& zero_point, ElementType type) {
  check(is_integer(type), "expected an integer type to quantize to, found {}", to_string(type));
  const Range range = Range::of(type);
  const auto saturate = [&](Expr v) {
    return choose(greater(v, range.low), minimum(v, range.high), range.low);
  };
  return map(plus_optional(round(steps), zero_point), type, saturate, range);
}

/// By the scale at `position` and the zero point after it.
Value quantize_output(const Context& op, int position, const Value& x, ElementType type) {
  return to_integers(x / scale_input(op, position), parameter(op, position + 1), type);
}

Quantized quantize_dynamically(const Value& x) {
  const Value low = minimum(reduce(x, Aggregator::Min, all_axes(x)), 0);
  const Value high = maximum(reduce(x, Aggregator::Max, all_axes(x)), 0);
  const Value width = settled(high - low);
  const Value scale = select(equal(width, 0), 1, settled(width / 255));
  const Value zero_point = round(abs(low) / scale);
  // The lowest cell lands on 0 exactly; the highest may round up to 256.
  const Value cells = minimum(round(x / scale) + zero_point, 255);
  return {retype(cells.within(0, 255), ElementType::UInt8), scale,
          retype(zero_point.within(0, 255), ElementType::UInt8)};
}

/// The Int32 result of `multiply`, which sums over `summed_axes` of the weights. The weights' own sums bound
/// every partial result, and where floats hold that bound exactly, Vespa can use its fast float product.
Value exact_product(const Value& x, const Value& weights, const Integers& summed_axes,
                    const std::function<Value(const Value&, const Value&)>& multiply) {
  if (!weights.is_constant() || weights.empty()) return multiply(x, weights);
  const Value totals = sum(abs(retype(weights, ElementType::Double)), summed_axes);
  const double bound =
      x.range().magnitude() * reduce(totals, Aggregator::Max, all_axes(totals)).constant().at(0);
  if (bound > kExactInFloat) return multiply(x, weights);
  const Value product = multiply(retype(x, ElementType::Float), retype(weights, ElementType::Float));
  return retype(product.within(-bound, bound), ElementType::Int32);
}

Value per_row(const Value& parameter) {
  return parameter && parameter.rank() == 1 ? unsqueeze(parameter, {1}) : parameter;
}

/// The same numbers, by way of Vespa's int8 cells, which lets it multiply them as bytes.
Value through_bytes(const Value& x) {
  const Expr bytes = expr::cell_cast(x.expr(), expr::CellType::Int8);
  return x.builder().wrap(ElementType::Int32, bytes, Range::of(ElementType::Int8));
}

Value integer_matmul(const Quantized& left, const Quantized& right) {
  const Value weights = centered(expect_rank_from(right.cells, "B", 1), scalar_if_single(right.zero_point));
  const Value zero_point = per_row(scalar_if_single(left.zero_point));
  const Value cells = centered(left.cells, zero_point);
  if (!weights.is_constant() || weights.rank() != 2 || weights.empty() || cells.empty() ||
      byte_size(left.cells.type()) != 1) {
    return exact_product(cells, weights, {weights.rank() > 1 ? -2 : -1}, matmul);
  }
  // (x - z) * W is (x - m) * W + (m - z) * sum(W), where m is the middle of x's type.
  const double middle = left.cells.type() == ElementType::UInt8 ? 128 : 0;
  const Value product =
      exact_product(through_bytes(retype(left.cells, ElementType::Int32) - middle), weights, {-2}, matmul);
  const Value totals = sum(weights, {-2});
  const double largest = reduce(abs(totals), Aggregator::Max, {0}).constant().at(0);
  const Value shift = zero_point ? middle - retype(zero_point, ElementType::Int32)
                                 : weights.builder().scalar(ElementType::Int32, middle);
  return product + (shift * totals.within(-largest, largest));
}

Value product_scale(const Quantized& left, const Quantized& right) {
  return settled(per_row(scalar_if_single(left.scale)) * scalar_if_single(right.scale));
}

Value integer_conv(const Context& op, const Quantized& x, const Quantized& filters) {
  const int rank = expect_rank_from(filters.cells, "w", 3).rank();
  const bool is_per_filter = filters.zero_point && filters.zero_point.rank() == 1;
  const Value weights =
      centered(filters.cells, is_per_filter ? along(filters.zero_point, 0, rank) : filters.zero_point);
  return exact_product(
      centered(x.cells, x.zero_point), weights, axes_between(1, rank),
      [&](const Value& image, const Value& kernels) { return convolve(op, image, kernels); });
}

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
  const Value zero_point = spread(op, parameter(op, 2));
  const ElementType precision = type_attribute(op, "precision", ElementType::Float);
  const Value steps = retype(cast(op.input(0), precision) / cast(spread(op, scale_input(op, 1)), precision),
                             ElementType::Float);
  return to_integers(retype(cast(steps, precision), ElementType::Float), zero_point,
                     zero_point ? zero_point.type() : type_attribute(op, "output_dtype", ElementType::UInt8));
}

Value lower_dequantize_linear(Context& op) {
  const Value y = dequantize({op.input(0), spread(op, scale_input(op, 1)), spread(op, parameter(op, 2))});
  return cast(y, type_attribute(op, "output_dtype", op.input(1).type()));
}

Values lower_dynamic_quantize_linear(Context& op) {
  const Quantized y = quantize_dynamically(op.input(0));
  return {y.cells, y.scale, y.zero_point};
}

Value lower_matmul_integer(Context& op) {
  return integer_matmul({op.input(0), {}, parameter(op, 2)}, {op.input(1), {}, parameter(op, 3)});
}

Value lower_conv_integer(Context& op) {
  return integer_conv(op, {op.input(0), {}, parameter(op, 2)}, {op.input(1), {}, parameter(op, 3)});
}

/// An integer product in units of `scale`, to the scale at `position` and the zero point after it.
Value requantize(const Context& op, int position, const Value& product, const Value& scale) {
  const Value steps = cast(product, ElementType::Float) * settled(scale / scale_input(op, position));
  return to_integers(steps, parameter(op, position + 1), op.input(position + 1).type());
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

Value lower_dynamic_quantize_matmul(Context& op) {
  return plus_optional(dequantized_matmul(quantize_dynamically(op.input(0)), quantized_input(op, 1)),
                       op.optional_input(4));
}

Value lower_matmul_integer_to_float(Context& op) {
  const Value product = dequantized_matmul({op.input(0), scale_input(op, 2), parameter(op, 4)},
                                           {op.input(1), scale_input(op, 3), parameter(op, 5)});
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

}  // namespace

Value dequantized_matmul(const Quantized& left, const Quantized& right) {
  return cast(integer_matmul(left, right), ElementType::Float) * product_scale(left, right);
}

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
  registry.add("com.microsoft.QLinearAdd", lower_qlinear_binary<graph::operator+ >);
  registry.add("com.microsoft.QLinearMul", lower_qlinear_binary<graph::operator*>);
  registry.add("com.microsoft.QLinearSigmoid", lower_qlinear_activation);
  registry.add("com.microsoft.QLinearLeakyRelu", lower_qlinear_activation);
  registry.add("com.microsoft.QLinearConcat", lower_qlinear_concat);
}

}  // namespace onnx2expr::ops
