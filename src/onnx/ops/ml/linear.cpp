#include "onnx/ops/ml/common.hpp"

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
  const std::vector<float>& given = op.floats("intercepts");
  if (!given.empty()) {
    scores = scores + op.build().constant(ElementType::Float, {targets},
                                          offsets_for("intercepts", {given.begin(), given.end()}, targets));
  }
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
  if (!is_binary)
    return {classes.at(argmax(scores, 1)), classes.name_columns(transformed(scores, transform_of(op)))};
  return {classes.at(squeeze(scores > 0, {1})),
          classes.name_columns(both_classes(scores, OtherClass::OneMinus, transform_of(op)))};
}

}  // namespace

void register_linear_models(Registry& registry) {
  registry.add("ai.onnx.ml.LinearClassifier", linear_classifier);
  registry.add("ai.onnx.ml.LinearRegressor", linear_regressor);
}

}  // namespace onnx2expr::ops
