#include "onnx/ops/family.hpp"
#include "onnx/ops/nn/quantized.hpp"

namespace onnx2expr::ops {
namespace {

constexpr double kDefaultEpsilon = 1e-5F;
constexpr double kMicrosoftEpsilon = 1e-12F;

struct Normalized {
  Value value;
  Value mean;
  Value inverse_deviation;
};

/// Scaled to a root mean square of 1.
Normalized rescale(const Value& x, const Integers& axes, double epsilon) {
  const Value inverse = 1 / sqrt(mean(x * x, axes, kKeepAxes) + epsilon);
  return {x * inverse, {}, inverse};
}

Normalized standardize(const Value& x, const Integers& axes, double epsilon) {
  const Value center = mean(x, axes, kKeepAxes);
  Normalized result = rescale(x - center, axes, epsilon);
  result.mean = center;
  return result;
}

Value scale_and_shift(const Value& x, const Value& scale, const Value& shift) {
  return expect_shape(plus_optional(x * scale, shift), "the scaled and shifted input", x.shape());
}

Integers axes_from_attribute(const Context& op, const Value& x) {
  return axes_between(x.axis(op.integer("axis", -1)), x.rank());
}

Value stashed(const Context& op, const Value& statistic) {
  return cast(statistic, load::element_type_numbered(op.integer("stash_type", 1)));
}

Values lower_layer_normalization(Context& op) {
  const Value x = op.input(0);
  const Normalized normal = standardize(x, axes_from_attribute(op, x), op.number("epsilon", kDefaultEpsilon));
  return {retype(scale_and_shift(normal.value, op.input(1), op.optional_input(2)), op.input(1).type()),
          stashed(op, normal.mean), stashed(op, normal.inverse_deviation)};
}

Values lower_rms_normalization(Context& op) {
  const Value x = op.input(0);
  const Value scale = op.input(1);
  const Normalized normal = rescale(x, axes_from_attribute(op, x), op.number("epsilon", kDefaultEpsilon));
  return {retype(scale_and_shift(normal.value, scale, {}), scale.type()),
          stashed(op, normal.inverse_deviation)};
}

Value normalize_batch(const Context& op, const Value& center, const Value& variance) {
  const Value x = op.input(0);
  const Value factor = op.input(1) / sqrt(variance + op.number("epsilon"));
  const Value shift = op.input(2) - center * factor;
  return retype(scale_and_shift(x, per_channel(factor, x), per_channel(shift, x)), x.type());
}

Values lower_batch_normalization(Context& op) {
  if (op.opset() < 14 && op.has_output(1)) {
    unsupported("its statistics outputs put it in training mode. Export the model in evaluation mode");
  }
  if (!op.flag("training_mode")) return {normalize_batch(op, op.input(3), op.input(4))};

  const Value x = op.input(0);
  const Integers axes = joined({0}, spatial_axes(x));
  const Value center = mean(x, axes);
  const Value centered = x - per_channel(center, x);
  const Value variance = mean(centered * centered, axes);
  const double momentum = op.number("momentum");
  const auto running = [&](const Value& earlier, const Value& current) {
    return retype(earlier * momentum + current * (1 - momentum), earlier.type());
  };
  return {normalize_batch(op, center, variance), running(op.input(3), center),
          running(op.input(4), variance)};
}

Value lower_instance_normalization(Context& op) {
  const Value x = op.input(0);
  const Value normal = standardize(x, spatial_axes(x), op.number("epsilon")).value;
  return scale_and_shift(normal, per_channel(op.input(1), x), per_channel(op.input(2), x));
}

Value lower_group_normalization(Context& op) {
  Value x = expect_rank_from(op.input(0), "X", 2);
  const std::int64_t groups = op.integer("num_groups");
  divide_evenly(x.size(1), groups, "num_groups");
  if (x.empty()) return x;
  const Value grouped = standardize(reshape(x, {x.size(0), groups, -1}), {2}, op.number("epsilon")).value;
  // Opset 18 has a scale for each group, and opset 21 one for each channel.
  const Value normal = op.opset() < 21 ? grouped : reshape(grouped, x.shape());
  return reshape(scale_and_shift(normal, per_channel(op.input(1), normal), per_channel(op.input(2), normal)),
                 x.shape());
}

Value lower_lp_normalization(Context& op) {
  const Value x = op.input(0);
  const Value norm = p_norm(x, static_cast<double>(op.integer("p")), {op.integer("axis")}, kKeepAxes);
  return x / select(equal(norm, 0), kInfinity, norm);
}

Value lower_mean_variance_normalization(Context& op) {
  const Value x = op.input(0);
  const Integers axes = op.integers("axes").empty() ? all_axes(x) : op.integers("axes");
  const Value centered = x - mean(x, axes, kKeepAxes);
  return centered / (sqrt(mean(centered * centered, axes, kKeepAxes)) + op.number("epsilon", 1e-9));
}

Value lower_lrn(Context& op) {
  const Value x = expect_rank_from(op.input(0), "X", 2);
  const std::int64_t size = op.integer("size");
  check(size > 0, "expected a positive size, found {}", size);
  const Value squares = pad_axis(move_axis(x * x, 1, -1), -1, (size - 1) / 2, size / 2);
  const Value neighbours = windows(squares, {size}, {1}, {1});
  const Value energy = move_axis(mean(neighbours, {-1}), -1, 1);
  return x / pow(energy * op.number("alpha") + op.number("bias"), op.number("beta"));
}

Value skip_sum(const Context& op, int bias_position) {
  return plus_optional(op.input(0) + op.input(1), op.optional_input(bias_position));
}

Values lower_skip_layer_normalization(Context& op) {
  const Value total = skip_sum(op, 4);
  const Normalized normal = standardize(total, {-1}, op.number("epsilon", kMicrosoftEpsilon));
  return {scale_and_shift(normal.value, op.input(2), op.optional_input(3)), stashed(op, normal.mean),
          stashed(op, normal.inverse_deviation), total};
}

Values lower_skip_rms_normalization(Context& op) {
  const Value total = skip_sum(op, 3);
  const Normalized normal = rescale(total, {-1}, op.number("epsilon", kMicrosoftEpsilon));
  return {scale_and_shift(normal.value, op.input(2), {}), stashed(op, mean(total, {-1}, kKeepAxes)),
          stashed(op, normal.inverse_deviation), total};
}

/// Unlike Gather's indices, these ids cannot count from the end.
Value embed(const Value& table, const Value& ids) {
  expect_rank(table, "an embedding table", 2);
  table.builder().require(ids, 0, static_cast<double>(table.size(0) - 1));
  return gather(table, ids);
}

Value mask_lengths(const Context& op, const Value& ids) {
  if (!op.has_input(7)) return op.build().full(ElementType::Int32, {ids.size(0)}, 0);
  const Value mask = expect_shape(op.input(7), "mask", ids.shape());
  op.build().expect_mask(mask);
  return sum(cast(equal(mask, 1), ElementType::Int32), {1});
}

template <bool kIsQuantized>
Values lower_embed_layer_normalization(Context& op) {
  enum Weights : std::uint8_t { kWords = 2, kPositions, kSegments, kGamma, kBeta };
  // The quantized form has a scale for each of the five, and then a zero point for each.
  const auto as_floats = [&](Weights which, const Value& cells) {
    return kIsQuantized ? dequantize({cells, scale_input(op, which + 6), zero_point_input(op, which + 11)})
                        : cells;
  };
  const auto rows = [&](Weights table, const Value& ids) {
    return as_floats(table, embed(op.input(table), ids));
  };
  const Value ids = expect_rank(op.input(0), "input_ids", 2);
  const Value positions = !kIsQuantized && op.has_input(8) ? op.input(8) : op.build().iota(ids.size(1));
  Value total = rows(kWords, ids) + rows(kPositions, positions);
  if (op.has_input(1)) total = total + rows(kSegments, op.input(1));
  const Value normal = standardize(total, {-1}, op.number("epsilon", kMicrosoftEpsilon)).value;
  const Value y =
      scale_and_shift(normal, as_floats(kGamma, op.input(kGamma)), as_floats(kBeta, op.input(kBeta)));
  return {y, mask_lengths(op, ids), total};
}

}  // namespace

void register_normalization(Registry& registry) {
  registry.add("LayerNormalization", lower_layer_normalization);
  registry.add("RMSNormalization", lower_rms_normalization);
  registry.add("SimplifiedLayerNormalization", lower_rms_normalization,
               "ONNX Runtime's name for RMSNormalization");
  registry.add("BatchNormalization", lower_batch_normalization, "Training mode from opset 14 only");
  registry.add("InstanceNormalization", lower_instance_normalization);
  registry.add("GroupNormalization", lower_group_normalization);
  registry.add("LpNormalization", lower_lp_normalization);
  registry.add("MeanVarianceNormalization", lower_mean_variance_normalization);
  registry.add("LRN", lower_lrn);
  registry.add("com.microsoft.SkipLayerNormalization", lower_skip_layer_normalization);
  registry.add("com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_rms_normalization);
  registry.add("com.microsoft.EmbedLayerNormalization", lower_embed_layer_normalization<false>);
  registry.add("com.microsoft.QEmbedLayerNormalization", lower_embed_layer_normalization<true>);
}

}  // namespace onnx2expr::ops
