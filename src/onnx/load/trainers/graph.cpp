#include "onnx/load/trainers/graph.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "onnx/load/file.hpp"
#include "onnx/load/trainers/ensemble_attributes.hpp"
#include "onnx/load/trainers/lightgbm.hpp"

namespace onnx2expr::trainers {
namespace {

constexpr int kOpset = 19;
constexpr int kMlOpset = 4;

using Name = std::string;
using Integers = std::vector<std::int64_t>;

class GraphWriter {
 public:
  explicit GraphWriter(const Predictor& predictor) : predictor_(predictor), booster_(predictor.booster) {
    graph_.inputs = inputs_of(predictor);
    for (const load::ValueInfo& input : graph_.inputs) taken_.insert(input.name);
  }

  load::Graph write() && {
    Name value = booster_.coefficients.empty() ? trees() : linear();
    if (predictor_.scale != 1) value = add("Mul", {value, number(predictor_.scale, ElementType::Float)});
    const Name output = add("Identity", {linked(value)}, {}, "prediction");
    const std::int64_t width = predictor_.link == Link::BestClass ? 1 : booster_.target_count;
    graph_.outputs.push_back({.name = output, .element_type = ElementType::Float, .shape = {{{1}, {width}}}});
    return std::move(graph_);
  }

 private:
  Name fresh(const std::string& hint) {
    Name name = hint;
    while (!taken_.insert(name).second) name = text("{}_{}", hint, ++last_numbers_[hint]);
    return name;
  }

  Name add(const std::string& op_type, std::vector<Name> inputs, Attributes attributes = {},
           const std::string& hint = "") {
    const bool is_ml = op_type == "LabelEncoder" || op_type == "TreeEnsembleRegressor";
    const Name name = fresh(hint.empty() ? op_type : hint);
    graph_.nodes.push_back({.name = name,
                            .domain = is_ml ? "ai.onnx.ml" : "",
                            .op_type = op_type,
                            .opset = is_ml ? kMlOpset : kOpset,
                            .inputs = std::move(inputs),
                            .outputs = {name},
                            .attributes = std::move(attributes)});
    return name;
  }

  Name constant(const Tensor& value) {
    const Name name = fresh("constant");
    graph_.initializers.emplace(name, value);
    return name;
  }

  Name number(double value, ElementType type = ElementType::Double) {
    return constant(Tensor::from_doubles(type, {1}, {value}));
  }
  Name integers(const Integers& values) {
    return constant(Tensor::from_int64s(ElementType::Int64, {std::ssize(values)}, values));
  }
  Name cast(const Name& value, ElementType type) {
    return add("Cast", {value}, {{"to", std::int64_t{load::data_type_of(type)}}});
  }
  Name missing_where(const Name& condition, const Name& value) {
    return add("Where", {condition, number(NAN), value});
  }

  /// The feature as a double of shape [1]: its number, or the code of its category.
  Name value_of(std::int32_t position) {
    Name& value = values_[position];
    if (!value.empty()) return value;
    const Feature& feature = booster_.features[position];
    if (feature.vocabulary) return value = code_of(feature.name, *feature.vocabulary);
    value = feature.name;
    if (predictor_.reads_matrix) {
      if (row_.empty()) row_ = add("Reshape", {graph_.inputs[0].name, integers({-1})});
      value = add("Gather", {row_, integers({position})}, {}, feature.name);
    }
    if (!booster_.is_lightgbm()) value = cast(value, ElementType::Double);
    if (predictor_.missing)
      value = missing_where(add("Equal", {value, number(static_cast<float>(*predictor_.missing))}), value);
    return value;
  }

  Name code_of(const Name& input, const Vocabulary& vocabulary) {
    Integers codes;
    // XGBoost compares a category's code with its missing value too.
    for (const double code : vocabulary.codes)
      codes.push_back(code == predictor_.missing ? kUnknownCode : static_cast<std::int64_t>(code));
    const Attributes attributes{
        {"keys_tensor", vocabulary.keys},
        {"values_tensor", Tensor::from_int64s(ElementType::Int64, {std::ssize(codes)}, codes)},
        {"default_tensor", Tensor::from_int64s(ElementType::Int64, {1}, {kUnknownCode})}};
    return cast(add("LabelEncoder", {input}, attributes, input + "_code"), ElementType::Double);
  }

  /// LightGBM cuts a fraction off towards zero, and XGBoost takes all below zero for no category.
  Name whole_part(const Name& value) {
    const Name floor = add("Floor", {value});
    return booster_.is_lightgbm()
               ? add("Where", {add("Less", {value, number(0)}), add("Ceil", {value}), floor})
               : floor;
  }

  Name column(const Column& wanted) {
    Name value = value_of(wanted.feature);
    const bool is_encoded = booster_.features[wanted.feature].vocabulary.has_value();
    if (wanted.reading == Reading::Category) return is_encoded ? value : whole_part(value);
    if (is_encoded) value = missing_where(add("Less", {value, number(0)}), value);
    if (wanted.reading == Reading::Number) return value;
    return missing_where(add("LessOrEqual", {add("Abs", {value}), number(kLightGbmZero)}), value);
  }

  /// Of shape [1, columns]. Trees with no branch still need one.
  Name row_of(const std::vector<Column>& columns) {
    std::vector<Name> cells;
    cells.reserve(columns.size());
    for (const Column& wanted : columns) cells.push_back(column(wanted));
    if (cells.empty()) cells.push_back(number(0));
    return add("Reshape", {add("Concat", cells, {{"axis", std::int64_t{0}}}), integers({1, -1})}, {},
               "columns");
  }

  Name trees() {
    auto [columns, attributes] = ensemble_attributes(predictor_);
    return add("TreeEnsembleRegressor", {row_of(columns)}, std::move(attributes), "trees");
  }

  /// A missing value adds nothing.
  Name linear() {
    const std::int64_t targets = booster_.target_count;
    std::vector<Column> columns;
    for (std::int32_t i = 0; i < std::ssize(booster_.features); ++i) columns.push_back({i, Reading::Number});
    const Name row = cast(row_of(columns), ElementType::Float);
    const Name present = add("Where", {add("IsNaN", {row}), number(0, ElementType::Float), row});
    const std::vector<double> weights(booster_.coefficients.begin(), booster_.coefficients.end() - targets);
    std::vector<double> biases(booster_.coefficients.end() - targets, booster_.coefficients.end());
    for (const auto& [bias, margin] : std::views::zip(biases, predictor_.margins)) bias += margin;
    const Name product =
        add("MatMul", {present, constant(Tensor::from_doubles(ElementType::Float,
                                                              {std::ssize(columns), targets}, weights))});
    return add("Add", {product, constant(Tensor::from_doubles(ElementType::Float, {targets}, biases))}, {},
               "margin");
  }

  Name linked(const Name& margin) {
    switch (predictor_.link) {
      case Link::Sigmoid: return add("Sigmoid", {margin});
      case Link::Exp: return add("Exp", {margin});
      case Link::Softplus: return add("Softplus", {margin});
      case Link::SignedSquare: return add("Mul", {margin, add("Abs", {margin})});
      case Link::Step:
        return cast(add("Greater", {margin, number(0, ElementType::Float)}), ElementType::Float);
      case Link::Softmax: return add("Softmax", {margin});
      case Link::BestClass:
        return cast(add("ArgMax", {margin}, {{"axis", std::int64_t{1}}}), ElementType::Float);
      default: return margin;
    }
  }

  const Predictor& predictor_;
  const Booster& booster_;
  load::Graph graph_;
  std::set<Name> taken_;
  std::map<std::string, int> last_numbers_;
  std::map<std::int32_t, Name> values_;
  Name row_;
};

}  // namespace

std::vector<load::ValueInfo> inputs_of(const Predictor& predictor) {
  const Booster& booster = predictor.booster;
  const ElementType numbers = booster.is_lightgbm() ? ElementType::Double : ElementType::Float;
  if (predictor.reads_matrix)
    return {{.name = "input", .element_type = numbers, .shape = {{{1}, {std::ssize(booster.features)}}}}};
  std::vector<load::ValueInfo> inputs;
  for (const Feature& feature : booster.features) {
    inputs.push_back({.name = feature.name,
                      .element_type = feature.vocabulary ? feature.vocabulary->keys.element_type() : numbers,
                      .shape = std::vector{load::DeclaredSize{1}}});
  }
  return inputs;
}

load::Graph graph_of(const Predictor& predictor) { return GraphWriter(predictor).write(); }

}  // namespace onnx2expr::trainers
