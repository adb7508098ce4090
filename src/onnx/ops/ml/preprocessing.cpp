#include <cmath>

#include "onnx/ops/family.hpp"
#include "onnx/ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

/// A list with one entry for each feature of x, or one for all, ready to broadcast. ONNX has the features
/// along the last axis. ONNX Runtime repeats a list that is as long as the second axis over all cells.
Value for_each_feature(std::string_view name, const std::vector<double>& list, const Value& x) {
  const std::int64_t length = std::ssize(list);
  Value entries = x.builder().constant(x.type(), {length}, list);
  if (length == 1 || length == x.size(-1)) return entries;
  check(x.rank() > 2 && length > 0 && length == x.size(1), "{} has {} entries; expected 1 or {}", name,
        length, x.size(-1));
  return reshape(tile(entries, {x.size() / length}), x.shape());
}

Value scaler(Context& op) {
  Value x = expect_rank_from(op.input(0), "X", 1);
  if (x.type() != ElementType::Double) x = cast(x, ElementType::Float);
  const auto attribute = [&](std::string_view name) {
    return for_each_feature(name, {op.floats(name).begin(), op.floats(name).end()}, x);
  };
  if (!op.floats("offset").empty()) x = x - attribute("offset");
  if (!op.floats("scale").empty()) x = x * attribute("scale");
  return cast(x, ElementType::Float);
}

Value imputer(Context& op) {
  const Value x = expect_rank_from(op.input(0), "X", 1);
  const bool is_float = is_floating(x.type());
  const std::string_view name = is_float ? "imputed_value_floats" : "imputed_value_int64s";
  const std::vector<double> list =
      is_float ? std::vector<double>(op.floats(name).begin(), op.floats(name).end())
               : std::vector<double>(op.integers(name).begin(), op.integers(name).end());
  const double missing =
      is_float ? op.number("replaced_value_float") : static_cast<double>(op.integer("replaced_value_int64"));
  const Value replacements = for_each_feature(name, list, x);
  const auto impute = [&](Expr value, Expr replacement) {
    return choose(std::isnan(missing) ? is_nan(value) : equal(value, missing), replacement, value);
  };
  return join(x, replacements, x.type(), impute, x.range().hull(replacements.range()));
}

Value normalizer(Context& op) {
  const std::string_view norm = op.choice("norm", {"MAX", "L1", "L2"});
  const Value x = cast(input_rows(op), ElementType::Float);
  // The maximum passes over a NaN.
  const Value size = norm == "MAX" ? reduce(select(is_nan(x), -kInfinity, x), Aggregator::Max, {1}, kKeepAxes)
                                   : p_norm(x, norm == "L1" ? 1 : 2, {1}, kKeepAxes);
  const Value divisor = map(size, [](Expr value) { return choose(equal(value, 0), 1.0, value); });
  return reshape(x / divisor, op.input(0).shape()).with_labels(op.input(0).labels());
}

Value binarizer(Context& op) {
  const Value x = op.input(0);
  return cast((is_floating(x.type()) ? x : cast(x, ElementType::Double)) > op.number("threshold"), x.type());
}

Value array_feature_extractor(Context& op) {
  const Value x = expect_rank_from(op.input(0), "X", 1);
  return gather(x.rank() == 1 ? unsqueeze(x, {0}) : x, reshape(op.input(1), {-1}), -1);
}

Value feature_vectorizer(Context& op) {
  const Integers& widths = op.integers("inputdimensions");
  check_length("inputdimensions", widths.size(), op.input_count());
  Values parts;
  for (const Value& input : op.inputs()) {
    const std::int64_t width = widths[parts.size()];
    check(width >= 0, "inputdimensions has the entry {}; expected a number of features", width);
    const Value rows = flatten(cast(input, ElementType::Float), input.rank() <= 1 ? 0 : 1);
    parts.push_back(pad(rows, {0, 0}, {0, width - rows.size(1)}));
  }
  return concat(parts, 1);
}

Value zip_map(Context& op) {
  const Classes classes(op, "classlabels_int64s");
  const Value scores = input_rows(op);
  check(scores.size(1) == classes.count(), "there are {} labels for {} scores", classes.count(),
        scores.size(1));
  return classes.name_columns(scores);
}

}  // namespace

void register_preprocessing(Registry& registry) {
  registry.add("ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor);
  registry.add("ai.onnx.ml.Binarizer", binarizer);
  registry.add("ai.onnx.ml.FeatureVectorizer", feature_vectorizer);
  registry.add("ai.onnx.ml.Imputer", imputer);
  registry.add("ai.onnx.ml.Normalizer", normalizer);
  registry.add("ai.onnx.ml.Scaler", scaler);
  registry.add("ai.onnx.ml.ZipMap", zip_map, "The maps become a tensor with a column for each class");
}

}  // namespace onnx2expr::ops
