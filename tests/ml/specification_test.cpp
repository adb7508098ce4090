#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "support/ml_models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// One for each leaf of a stump.
Tensors two_rows() { return {{"x", floats({2, 1}, {-1, 1})}}; }

TreeModel stump(const std::vector<TreeModel::Weight>& weights) {
  TreeModel trees;
  trees.add_stump("LT", 0, 0);
  trees.weights = weights;
  return trees;
}

void check_classes(const TreeModel& trees, const std::string& more, const std::vector<std::int64_t>& labels,
                   const std::vector<double>& scores) {
  CAPTURE(more);
  const std::string attributes = text("classlabels_int64s = [5, 7], {} {}", more, trees.attributes("class"));
  check_outputs(ml_model("float[N,1]", "label, scores", "TreeEnsembleClassifier", attributes), two_rows(),
                {int64s({2}, labels), floats({2, 2}, scores)});
}

TEST_CASE("a binary classifier with no negative leaf keeps its post-transform") {
  const TreeModel trees = stump({{0, 1, 0, 0.3}, {0, 2, 0, 1.2}});
  check_classes(trees, R"(post_transform = "LOGISTIC",)", {7, 7},
                {sigmoid(-0.3), sigmoid(0.3), sigmoid(-1.2), sigmoid(1.2)});
  check_classes(trees, R"(post_transform = "LOGISTIC", base_values = [-1.0],)", {5, 7},
                {sigmoid(0.7), sigmoid(-0.7), sigmoid(-0.2), sigmoid(0.2)});
  check_classes(trees, R"(post_transform = "SOFTMAX",)", {7, 7},
                {sigmoid(-0.6), sigmoid(0.6), sigmoid(-2.4), sigmoid(2.4)});
  check_outputs(
      ml_model("float[N,1]", "label, scores", "LinearClassifier",
               R"(coefficients = [0.3], classlabels_ints = [5, 7], post_transform = "LOGISTIC")"),
      two_rows(),
      {int64s({2}, {5, 7}), floats({2, 2}, {sigmoid(0.3), sigmoid(-0.3), sigmoid(-0.3), sigmoid(0.3)})});
}

TEST_CASE("two classes with weights of their own are like any number of classes") {
  const TreeModel trees = stump({{0, 1, 0, 0.9}, {0, 1, 1, 0.1}, {0, 2, 0, 0.2}, {0, 2, 1, 0.8}});
  check_classes(trees, "", {5, 7}, {0.9, 0.1, 0.2, 0.8});
  check_classes(trees, "base_values = [1.0, 0.25],", {5, 5}, {1.9, 0.35, 1.2, 1.05});
  check_outputs(ml_model("float[N,1]", "label, scores", "SVMClassifier",
                         "kernel_params = [0.0, 0.0, 0.0], rho = [0.0], coefficients = [2.0, -1.0], "
                         "classlabels_ints = [5, 7]"),
                two_rows(), {int64s({2}, {7, 5}), floats({2, 2}, {-2, 1, 2, -1})});
}

TEST_CASE("a classifier with one class gives its label") {
  for (const std::string& model :
       {ml_model("float[N,1]", "label, scores", "LinearClassifier",
                 "coefficients = [2.0], classlabels_ints = [5]"),
        ml_model("float[N,1]", "label, scores", "TreeEnsembleClassifier",
                 "classlabels_int64s = [5], " + stump({{0, 1, 0, -2}, {0, 2, 0, 2}}).attributes("class"))}) {
    check_outputs(model, two_rows(), {int64s({2}, {5, 5}), floats({2, 1}, {-2, 2})});
  }
}

TEST_CASE("a regressor's single score gets its post-transform") {
  const std::string logistic = R"(post_transform = "LOGISTIC")";
  for (const std::string& model :
       {stump({{0, 1, 0, -2}, {0, 2, 0, 2}}).regressor("float[N,1]", "n_targets = 1, " + logistic),
        ml_model("float[N,1]", "y", "LinearRegressor", "coefficients = [2.0], " + logistic),
        ml_model("float[N,1]", "y", "SVMRegressor", "coefficients = [2.0], rho = [0.0], " + logistic)}) {
    check_outputs(model, two_rows(), {floats({2, 1}, {sigmoid(-2), sigmoid(2)})});
  }
}

TEST_CASE("every weight and base value counts") {
  check_outputs(stump({{0, 1, 0, 1}, {0, 2, 0, 2}, {0, 2, 0, 5}}).regressor("float[N,1]"), two_rows(),
                {floats({2, 1}, {1, 7})});
  const TreeModel sparse = stump({{0, 1, 0, 1}, {0, 2, 1, 2}});
  check_outputs(sparse.regressor("float[N,1]", "n_targets = 2, base_values = [10.0, 20.0]"), two_rows(),
                {floats({2, 2}, {11, 20, 10, 22})});
  CHECK_THAT(refusal(sparse.regressor("float[N,1]", "n_targets = 2, base_values = [10.0]")),
             ContainsSubstring("base_values has 1 entries; expected 2"));

  const auto linear = [](std::string_view intercept) {
    return ml_model("float[N,1]", "y", "LinearRegressor",
                    text("coefficients = [1.0, 2.0], targets = 2, intercepts = [{}]", intercept));
  };
  check_outputs(linear("0.0"), two_rows(), {floats({2, 2}, {-1, -2, 1, 2})});
  CHECK_THAT(refusal(linear("5.0")), ContainsSubstring("intercepts has 1 entries; expected 2"));
}

TEST_CASE("LabelEncoder matches a NaN key, and from version 4 takes the last of a repeated key") {
  const std::string table = "keys_floats = [nan, 1.0, 1.0], values_int64s = [5, 6, 7]";
  const Tensors x{{"x", floats({1, 2}, {kNan, 1})}};
  check_outputs(ml_model("float[1,2]", "y", "LabelEncoder", table, 2), x, {int64s({1, 2}, {5, 6})});
  check_outputs(ml_model("float[1,2]", "y", "LabelEncoder", table, 4), x, {int64s({1, 2}, {5, 7})});
}

}  // namespace
}  // namespace onnx2expr::testing
