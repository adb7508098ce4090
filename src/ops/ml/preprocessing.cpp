#include <array>
#include <cmath>

#include "ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

/// The first input, with its cells in rows as long as its feature axis.
Value by_features(const Context& op) {
  const Value x = op.input(0);
  check(x.type() != ElementType::String, "expected numbers, but the input holds strings; encode them first");
  check(x.rank() > 0 && !x.empty(), "expected an input with features, but its shape is {}",
        to_string(x.shape()));
  return x.rank() <= 2 ? x : reshape(x, {-1, x.size(1)});
}

/// From a list with one entry for each feature, or one for all.
Value for_each_feature(const Context& op, std::string_view name, ElementType type,
                       const std::vector<double>& list, const Value& x) {
  check(list.size() == 1 || std::ssize(list) == x.size(-1), "{} has {} entries; expected 1 or {}", name,
        list.size(), x.size(-1));
  return op.build().constant(type, {std::ssize(list)}, list);
}

Value scaler(Context& op) {
  Value x = by_features(op);
  if (x.type() != ElementType::Double) x = cast(x, ElementType::Float);
  const auto attribute = [&](std::string_view name) {
    return for_each_feature(op, name, x.type(), {op.floats(name).begin(), op.floats(name).end()}, x);
  };
  if (!op.floats("offset").empty()) x = x - attribute("offset");
  if (!op.floats("scale").empty()) x = x * attribute("scale");
  return reshape(cast(x, ElementType::Float), op.input(0).shape());
}

Value imputer(Context& op) {
  const Value x = by_features(op);
  const bool is_float = is_floating(x.type());
  const std::string_view name = is_float ? "imputed_value_floats" : "imputed_value_int64s";
  const std::vector<double> list =
      is_float ? std::vector<double>(op.floats(name).begin(), op.floats(name).end())
               : std::vector<double>(op.integers(name).begin(), op.integers(name).end());
  const double missing =
      is_float ? op.number("replaced_value_float") : static_cast<double>(op.integer("replaced_value_int64"));
  const Value replacements = for_each_feature(op, name, x.type(), list, x);
  const auto impute = [&](Expr value, Expr replacement) {
    return choose(std::isnan(missing) ? is_nan(value) : equal(value, missing), replacement, value);
  };
  return reshape(join(x, replacements, x.type(), impute, x.range().hull(replacements.range())),
                 op.input(0).shape());
}

Value normalizer(Context& op) {
  enum Norm : std::uint8_t { Max, L1, L2 };
  const int norm = choice(op, "norm", std::array<std::string_view, 3>{"MAX", "L1", "L2"});
  const Value x = cast(input_rows(op), ElementType::Float);
  // The maximum passes over a NaN.
  const Value size = norm == Max  ? reduce(select(is_nan(x), -kInfinity, x), Aggregator::Max, {1}, kKeepAxes)
                     : norm == L1 ? sum(abs(x), {1}, kKeepAxes)
                                  : sqrt(sum(x * x, {1}, kKeepAxes));
  const Value divisor = map(size, [](Expr value) { return choose(equal(value, 0), 1.0, value); });
  const Value result = reshape(x / divisor, op.input(0).shape());
  return op.input(0).labels().empty() ? result : result.with_labels(op.input(0).labels());
}

Value binarizer(Context& op) {
  const Value x = op.input(0);
  return cast((is_floating(x.type()) ? x : cast(x, ElementType::Double)) > op.number("threshold"), x.type());
}

Value array_feature_extractor(Context& op) {
  const Value x = op.input(0);
  check(x.rank() > 0, "expected an input with at least one axis, but found a scalar");
  const Value picked = gather(x.rank() == 1 ? unsqueeze(x, {0}) : x, reshape(op.input(1), {-1}), -1);
  return x.type() == ElementType::String ? picked.with_labels(x.labels()) : picked;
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
  registry.add("ai.onnx.ml.ZipMap", zip_map, "The maps become a tensor with a column for each class.");
  for (const std::string_view name : {"ai.onnx.ml.CastMap", "ai.onnx.ml.DictVectorizer"}) {
    registry.refuse(name,
                    "it reads a map, which no rank feature supplies; export the model from a tensor input");
  }
}

}  // namespace onnx2expr::ops
