#include "ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

Value products(const Context& op, std::int64_t count) {
  const Value rows = cast(input_rows(op), ElementType::Float);
  return einsum("nf,cf->nc", {rows, float_attribute(op, "coefficients", {count, rows.size(1)})});
}

Value linear_regressor(Context& op) {
  const std::int64_t targets = op.integer("targets");
  check(targets > 0, "targets is {}; expected at least 1", targets);
  Value scores = products(op, targets);
  if (has_offset_for_each(op, "intercepts", op.floats("intercepts").size(), targets))
    scores = scores + float_attribute(op, "intercepts", {targets});
  return transformed(scores, transform_of(op));
}

Values linear_classifier(Context& op) {
  const Classes classes(op, "classlabels_ints");
  const bool has_intercepts = !op.floats("intercepts").empty();
  const std::int64_t count = has_intercepts ? std::ssize(op.floats("intercepts"))
                                            : std::ssize(op.floats("coefficients")) / input_rows(op).size(1);
  const bool is_binary = count == 1 && classes.count() == 2;
  check(is_binary || count == classes.count(), "there are weights for {} classes, but {} labels", count,
        classes.count());
  Value scores = products(op, count);
  if (has_intercepts) scores = scores + float_attribute(op, "intercepts", {count});
  if (count > 1) {
    return {classes.at(argmax(scores, 1)), classes.name_columns(transformed(scores, transform_of(op)))};
  }

  const Value is_positive = cast(squeeze(scores > 0, {1}), ElementType::Int64);
  if (is_binary) {
    const Value both = both_classes(scores, OtherClass::OneMinus, transform_of(op));
    return {classes.at(is_positive), classes.name_columns(both)};
  }
  const Value digit = retype(is_positive, ElementType::String).with_labels({"0", "1"});
  return {classes.are_strings() ? digit : is_positive,
          classes.name_columns(transformed(scores, transform_of(op)))};
}

}  // namespace

void register_linear_models(Registry& registry) {
  registry.add("ai.onnx.ml.LinearClassifier", linear_classifier);
  registry.add("ai.onnx.ml.LinearRegressor", linear_regressor);
}

}  // namespace onnx2expr::ops
