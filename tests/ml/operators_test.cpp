#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>

#include "eval/evaluator.hpp"
#include "support/ml_models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

std::vector<double> noise(std::size_t count, double size = 1, double center = 0) {
  std::mt19937 random(count);
  std::vector<double> values(count);
  for (double& value : values) value = center + size * (static_cast<double>(random() % 2001) / 1000 - 1);
  return values;
}

Tensor strings(const std::vector<std::string>& cells, std::int64_t columns = 1) {
  return Tensor::from_strings({std::ssize(cells) / columns, columns}, cells);
}

TEST_CASE("preprocessing and encoding match ONNX Runtime") {
  struct Case {
    std::string op_type;
    std::string attributes;
    Tensor x;
    int opset = 3;
  };
  const Tensor rows = floats({4, 3}, {1, -2, 3, 0, 0, 0, -1, -2, -0.5, kNan, 2.5, 7});
  const Tensor whole = int64s({2, 3}, {1, -2, 3, 16777216, 16777217, 0});
  const Tensor words = strings({"b", "", "a", "zebra", "blå", "12"});
  const std::vector<Case> cases{
      {"Scaler", "offset = [1.0, 2.0, 3.0], scale = [0.1, -2.0, 3.0]", rows},
      {"Scaler", "offset = [1.5], scale = [0.1]", whole},
      {"Scaler", "offset = [1.5], scale = [0.1]", rows.cast(ElementType::Double)},
      {"Scaler", "offset = [1.0, 2.0], scale = [0.1, 3.0]", rows.reshaped({2, 2, 3})},
      {"Imputer", "imputed_value_floats = [4.0, 5.0, 6.0], replaced_value_float = nan", rows},
      {"Imputer", "imputed_value_floats = [4.0]", rows},
      {"Imputer", "imputed_value_int64s = [4, 5, 6], replaced_value_int64 = 16777217", whole},
      {"Normalizer", R"(norm = "MAX")", rows},
      {"Normalizer", R"(norm = "L1")", rows},
      {"Normalizer", R"(norm = "L2")", rows},
      {"Normalizer", R"(norm = "L2")", whole.reshaped({6})},
      {"Binarizer", "threshold = 0.1", floats({1, 4}, {0.1, 0.11, -1, kInf})},
      {"FeatureVectorizer", "inputdimensions = [2]", rows},
      {"FeatureVectorizer", "inputdimensions = [5]", whole},
      {"OneHotEncoder", "cats_int64s = [3, -2, 16777217]", whole},
      {"OneHotEncoder", "cats_int64s = [2, 0, -2]", floats({1, 4}, {2.5, -0.5, -2, 9})},
      {"OneHotEncoder", R"(cats_strings = ["a", "blå", "", "12"])", words},
      {"CategoryMapper",
       R"(cats_strings = ["a", "b", "a"], cats_int64s = [7, 99999999999, 8], default_int64 = -3)", words},
      {"CategoryMapper", R"(cats_strings = ["a", "b"], cats_int64s = [3, 16777217], default_string = "?")",
       whole},
      {"LabelEncoder", R"(classes_strings = ["b", "a"], default_int64 = 9)", words, 1},
      {"LabelEncoder", R"(classes_strings = ["b", "a"])", whole, 1},
      {"LabelEncoder",
       R"(keys_strings = ["a", "b", "a"], values_floats = [0.1, inf, 3.0], default_float = nan)", words},
      {"LabelEncoder", R"(keys_strings = ["a", "12"], values_strings = ["x", "y"])", words, 4},
      {"LabelEncoder", "keys_int64s = [16777217, 1, 1], values_int64s = [5, 6, 7]", whole},
      {"LabelEncoder", "keys_floats = [1.0, 2.5, 0.0], values_int64s = [5, 6, 7]", rows, 2},
      {"LabelEncoder", "keys_floats = [nan, 2.5, 0.0], values_int64s = [5, 6, 7]", rows, 4},
      {"LabelEncoder", R"(keys_floats = [nan, 2.5], values_strings = ["x", "y"])", rows, 4},
      {"LabelEncoder",
       "keys_tensor = int64[2] {3, 1}, values_tensor = double[2] {0.1, 0.2}, default_tensor = double[1] "
       "{0.7}",
       whole, 4},
      {"ZipMap", R"(classlabels_strings = ["a", "b", "c"])", rows},
  };
  for (const auto& [op_type, attributes, x, opset] : cases) {
    CAPTURE(op_type, attributes);
    std::string type = declaration("", x);
    ModelOptions options;
    if (x.element_type() == ElementType::String) options = scalar_columns(static_cast<int>(x.size()));
    const std::string model = ml_model(type, "y", op_type, attributes, opset);
    const std::vector<Tensor> expected = run_onnx_runtime(model, {{"x", x}});
    check_outputs(model, {{"x", x}}, expected, options, {1e-6, 0});
    options = {};
    options.pins["x"] = x;
    check_outputs(model, {}, expected, options, {1e-6, 0});
  }
}

TEST_CASE("a large vocabulary is searched") {
  std::vector<std::int64_t> keys;
  std::vector<std::int64_t> ids;
  for (std::int64_t i = 0; i < 500; ++i) {
    keys.push_back((i * 7919) % 1009);
    ids.append_range(std::vector{i, i + 600});
  }
  const std::string attributes =
      ints_attribute("keys_int64s", keys) + "," + floats_attribute("values_floats", noise(500));
  check_exact(ml_model("int64[N,2]", "y", "LabelEncoder", attributes), int64s({500, 2}, ids));
}

TEST_CASE("ArrayFeatureExtractor picks columns, and class names") {
  check_matches_onnx_runtime(model_from_text(R"(
    g (float[2,4] x) => (y, name) <int64[2,1] columns = {3, 1}, string[4] names = {"a", "b", "c", "d"}> {
      y = ai.onnx.ml.ArrayFeatureExtractor(x, columns)
      best = ArgMax <axis = 1> (x)
      name = ai.onnx.ml.ArrayFeatureExtractor(names, best)
    })"));
}

TEST_CASE("linear models match ONNX Runtime") {
  const Tensor x = floats({50, 3}, noise(150));
  const auto weights = [](std::size_t count) {
    return floats_attribute("coefficients", noise(3 * count, 0.1)) + "," +
           floats_attribute("intercepts", noise(count, 0.05));
  };
  for (const std::string transform : {"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"}) {
    const std::string post = text(R"(post_transform = "{}", )", transform);
    std::vector classifiers{weights(2) + R"(, classlabels_strings = ["a", "b"])",
                            weights(3) + ", classlabels_ints = [9, 2, 5]"};
    std::vector regressors{weights(2) + ", targets = 2"};
    // ONNX Runtime leaves most post-transforms of a single score out; specification_test.cpp has those.
    if (!transform.starts_with("SOFTMAX")) classifiers.push_back(weights(1) + ", classlabels_ints = [4, 8]");
    if (transform == "NONE")
      regressors.append_range(std::vector{weights(1), floats_attribute("coefficients", noise(3))});
    for (const std::string& attributes : classifiers) {
      CAPTURE(transform, attributes);
      check_matches_onnx_runtime(
          ml_model("float[N,3]", "label, scores", "LinearClassifier", post + attributes), {{"x", x}});
    }
    for (const std::string& attributes : regressors) {
      CAPTURE(transform, attributes);
      check_matches_onnx_runtime(ml_model("float[N,3]", "y", "LinearRegressor", post + attributes),
                                 {{"x", x}});
    }
  }
}

std::string support_vectors(const std::string& kernel, std::size_t count, double spread = 1) {
  return text(R"(kernel_type = "{}", kernel_params = [0.3, 0.2, 3.0], {})", kernel,
              floats_attribute("support_vectors", noise(3 * count, spread)));
}

std::string svm_classifier(const std::string& kernel, std::size_t classes, const std::string& more) {
  std::vector<std::int64_t> labels;
  while (labels.size() < classes) labels.push_back(10 - std::ssize(labels));
  return ml_model("float[N,3]", "label, scores", "SVMClassifier",
                  text("{}, {}, {}, {}, {} {}", support_vectors(kernel, 4 * classes),
                       ints_attribute("classlabels_ints", labels),
                       ints_attribute("vectors_per_class", std::vector<std::int64_t>(classes, 4)),
                       floats_attribute("coefficients", noise(4 * classes * (classes - 1))),
                       floats_attribute("rho", noise(classes * (classes - 1) / 2, 0.3)), more));
}

std::string platt(std::size_t classes) {
  const std::size_t pairs = classes * (classes - 1) / 2;
  return "," + floats_attribute("prob_a", noise(pairs, 1, -3)) + "," +
         floats_attribute("prob_b", noise(pairs, 0.2));
}

TEST_CASE("support vector machines match ONNX Runtime") {
  const Tensors inputs{{"x", floats({100, 3}, noise(300, 2))}};
  for (const std::string kernel : {"LINEAR", "POLY", "RBF", "SIGMOID"}) {
    CAPTURE(kernel);
    for (const std::string one_class : {"0", "1"}) {
      const std::string attributes =
          text("{}, {}, n_supports = 6, rho = [0.1], one_class = {}", support_vectors(kernel, 6),
               floats_attribute("coefficients", noise(6)), one_class);
      check_matches_onnx_runtime(ml_model("float[N,3]", "y", "SVMRegressor", attributes), inputs);
    }
    for (const std::size_t classes : {2, 4}) {
      for (const std::string& more :
           {std::string(), std::string(R"(, post_transform = "LOGISTIC")"), platt(classes)}) {
        CAPTURE(classes, more);
        check_matches_onnx_runtime(svm_classifier(kernel, classes, more), inputs);
      }
    }
  }
  check_matches_onnx_runtime(svm_classifier("RBF", 10, platt(10)), inputs);
  const std::string plain = R"(kernel_params = [0.0, 0.0, 0.0], rho = [0.1], )";
  check_matches_onnx_runtime(
      ml_model("float[N,3]", "y", "SVMRegressor", plain + "n_supports = 0, coefficients = [1.0, -2.0, 3.0]"),
      inputs);
  check_matches_onnx_runtime(
      ml_model("float[N,3]", "label, scores", "SVMClassifier",
               plain + "classlabels_ints = [3, 4, 5], " + floats_attribute("coefficients", noise(9))),
      inputs);
}

TEST_CASE("the radial kernel stays accurate far from the origin, and at infinity") {
  for (const double spread : {1.0, 300.0}) {
    std::vector<double> vectors = noise(18, spread, 5000);
    const std::string attributes =
        text(R"(kernel_type = "RBF", kernel_params = [0.3, 0.0, 0.0], n_supports = 6, rho = [0.1], {}, {})",
             floats_attribute("support_vectors", vectors), floats_attribute("coefficients", noise(6)));
    for (double& cell : vectors) cell += 0.5;
    vectors.append_range(std::vector<double>{kInf, 0, 0, -1e30, 1e30, 0, kNan, 0, 0});
    check_matches_onnx_runtime(ml_model("float[N,3]", "y", "SVMRegressor", attributes),
                               {{"x", floats({9, 3}, vectors)}});
  }
}

TEST_CASE("Platt probabilities of two classes stop where libsvm's do, over the whole range") {
  std::vector<double> decisions;
  for (int step = -400; step <= 400; ++step) decisions.push_back(step * std::abs(step) / 8000.0);
  const std::string model = ml_model("float[N,1]", "label, scores", "SVMClassifier", R"(
    kernel_params = [0.0, 0.0, 0.0], support_vectors = [1.0, 0.0], vectors_per_class = [1, 1], rho = [0.0],
    coefficients = [1.0, 0.0], prob_a = [-1.0], prob_b = [0.0], classlabels_ints = [0, 1])");
  check_matches_onnx_runtime(model, {{"x", floats({801, 1}, decisions)}}, {},
                             {.relative = 0, .absolute = 5e-7});
}

/// Two string columns, of which the trees use only the second.
std::string categorical_classifier() {
  TreeModel trees;
  trees.add_stump("EQ", 1, 0);
  trees.add_stump("LEQ", 1, -0.5);
  trees.weights = {{0, 1, 0, 0.5}, {0, 2, 1, 0.25}, {1, 1, 2, 1}, {1, 2, 1, 0.125}};
  return model_from_text(text(R"(
    g (string[N,1] unused, string[N,1] colour) => (label, scores) {{
      first = ai.onnx.ml.LabelEncoder <keys_strings = ["red", "x"], values_floats = [1.0, 0.0]> (unused)
      second = ai.onnx.ml.LabelEncoder <keys_strings = ["red", "7"], values_floats = [0.0, 1.0], default_float = -1.0> (colour)
      x = Concat <axis = 1> (first, second)
      label, columns = ai.onnx.ml.TreeEnsembleClassifier <{0}, {1}> (x)
      scores = ai.onnx.ml.ZipMap <{1}> (columns)
    }})",
                              trees.attributes("class"), R"(classlabels_strings = ["bad", "fair", "good"])"));
}

TEST_CASE("string categories feed a classifier, and a class label is the score") {
  const std::string model = categorical_classifier();
  const Tensors inputs{{"unused", strings({"x", "red", "x"})}, {"colour", strings({"red", "7", "unseen"})}};
  check_matches_onnx_runtime(model, inputs);

  ModelOptions options;
  options.score = "scores=fair";
  const std::vector<Tensor> documents{inputs.at("unused"), inputs.at("colour")};
  CHECK(eval::Evaluator(shipped_program(model, options)).run(documents).scores.to_doubles() ==
        std::vector{0.125, 0.375, 0.25});
  CHECK_THAT(profile_text(model, options), ContainsSubstring(R"(attribute(colour) == "red")"));

  // Vespa hands the query value 7 over as a number.
  options.inputs["colour"].feature = "query(colour)";
  CHECK_THAT(profile_text(model, options), ContainsSubstring(R"(query(colour) in ["7", 7])"));
  options.score = "scores=great";
  CHECK_THAT(refusal(model, options), ContainsSubstring("bad") && ContainsSubstring("good"));
}

TEST_CASE("Categories in a query match as Vespa reads them, or are refused where it cannot tell them apart") {
  const ModelOptions from_query{.inputs = {{"c", {"query(c)"}}}};
  const ModelOptions from_function{.inputs = {{"c", {"if(query(which) > 0, query(c), query(d))"}}}};
  for (const std::string encoder : {"OneHotEncoder <cats_strings = [{}]>",
                                    "LabelEncoder <keys_strings = [{}], values_floats = [1.0, 2.0]>"}) {
    const auto model = [&](std::string_view categories) {
      std::string node = encoder;
      node.replace(node.find("{}"), 2, categories);
      return model_from_text("g (string[1,1] c) => (y) { y = ai.onnx.ml." + node + " (c) }");
    };
    CHECK_THAT(profile_text(model(R"("30d", "d")"), from_query),
               ContainsSubstring(R"(query(c) in ["30d", 30])") && ContainsSubstring(R"(query(c) == "d")"));
    for (const std::string_view alike :
         {R"("1", "01")", R"("", "0")", R"("3", "3D")", R"("7", "7 ")", R"("16", "0x10")"}) {
      CHECK_THAT(refusal(model(alike), from_query), ContainsSubstring("cannot tell them apart"));
      CHECK_THAT(refusal(model(alike), from_function), ContainsSubstring("cannot tell them apart"));
      CHECK_THAT(profile_text(model(alike)), ContainsSubstring("attribute(c)"));
    }
    CHECK_THAT(profile_text(model(R"("2F", "d")"), from_function), ContainsSubstring(R"(in ["2F", 2])"));
    CHECK_THAT(refusal(model(R"("'tis", "d")"), from_query), ContainsSubstring("apostrophe"));
  }
}

TEST_CASE("attributes that do not fit the input are errors") {
  CHECK_THAT(refusal(ml_model("float[N,3]", "y", "LinearRegressor", "coefficients = [1.0, 2.0]")),
             ContainsSubstring("coefficients has 2 entries; expected 3"));
  CHECK_THAT(refusal(ml_model("float[N,3]", "y", "Normalizer", R"(norm = "L3")")),
             ContainsSubstring("expected one of 'MAX', 'L1', 'L2'"));
  CHECK_THAT(refusal(ml_model("float[N,3]", "y", "OneHotEncoder", R"(cats_strings = ["a"])")),
             ContainsSubstring("but the input is float"));
  CHECK_THAT(refusal(ml_model("int64[N,1]", "y", "LabelEncoder",
                              "keys_int64s = [9007199254740993], values_int64s = [1]")),
             ContainsSubstring("9007199254740993"));
}

}  // namespace
}  // namespace onnx2expr::testing
