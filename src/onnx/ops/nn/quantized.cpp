#include "onnx/ops/nn/quantized.hpp"

#include "onnx/builder/operands.hpp"
#include "onnx/ops/family.hpp"
#include "onnx/ops/sliding.hpp"

namespace onnx2expr::ops {
namespace {

/// A scale or a zero point for the whole tensor may be written as a vector of one cell.
Value scalar_if_single(const Value& parameter) {
  return parameter && parameter.rank() == 1 && parameter.size() == 1 ? reshape(parameter, {}) : parameter;
}

Value per_row(const Value& parameter) {
  return parameter && parameter.rank() == 1 ? unsqueeze(parameter, {1}) : parameter;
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

/// The same numbers, by way of Vespa's int8 cells, which lets it multiply them as bytes.
Value through_bytes(const Value& x) {
  const Expr bytes = ir::cell_cast(x.expr(), ir::CellType::Int8);
  return x.with_expr(ElementType::Int32, bytes, Range::of(ElementType::Int8));
}

}  // namespace

Value scale_input(const Context& op, int position) {
  return settled(retype(scalar_if_single(op.input(position)), ElementType::Float));
}

Value zero_point_input(const Context& op, int position) {
  return scalar_if_single(op.optional_input(position));
}

Quantized quantized_input(const Context& op, int first) {
  return {op.input(first), scale_input(op, first + 1), zero_point_input(op, first + 2)};
}

Value centered(const Value& cells, const Value& zero_point) {
  Value wide = retype(cells, ElementType::Int32);
  if (!zero_point || zero_point.uniform() == 0) return wide;
  return expect_shape(wide - retype(zero_point, ElementType::Int32), "the input less its zero point",
                      cells.shape());
}

Value dequantize(const Quantized& x) {
  return cast(centered(x.cells, x.zero_point), ElementType::Float) * x.scale;
}

Value to_integers(const Value& steps, const Value& zero_point, ElementType type) {
  check(is_integer(type), "expected an integer type to quantize to, found {}", to_string(type));
  const Range range = Range::of(type);
  const auto saturate = [&](Expr v) {
    return choose(greater(v, range.low), minimum(v, range.high), range.low);
  };
  return map(plus_optional(round(steps), zero_point), type, saturate, range);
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

Value requantize(const Context& op, int position, const Value& product, const Value& scale) {
  const Value steps = cast(product, ElementType::Float) * settled(scale / scale_input(op, position));
  return to_integers(steps, zero_point_input(op, position + 1), op.input(position + 1).type());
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

Value dequantized_matmul(const Quantized& left, const Quantized& right) {
  return cast(integer_matmul(left, right), ElementType::Float) * product_scale(left, right);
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

}  // namespace onnx2expr::ops
