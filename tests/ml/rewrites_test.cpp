#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "support/ml_models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using ir::Expr;

ModelOptions plain() {
  ModelOptions options;
  options.optimize = false;
  return options;
}

/// Checks the values, and gives the forest before and after.
std::pair<ShippedForest, ShippedForest> rewritten(const RandomTrees& shape) {
  const std::string model = shape.make().regressor(shape.input_type());
  check_exact(model, shape.documents(1000));
  return {ShippedForest(model, plain()), ShippedForest(model)};
}

std::int64_t negated_features(const ir::Forest& forest) {
  return std::ranges::count_if(forest.features, [](Expr feature) { return feature.is(ir::UnaryOp::Neg); });
}

TEST_CASE("a feature with many thresholds is flipped, and one with few is not") {
  CHECK(negated_features(rewritten({.trees = 100, .features = 3}).second.forest) == 3);
  CHECK(negated_features(rewritten({.trees = 5, .features = 3}).second.forest) == 0);
}

TEST_CASE("large trees are cut to one word, and huge ones are left to the tree VM") {
  const auto [before, after] = rewritten({.trees = 4, .leaves = 255, .features = 10});
  CHECK(before.largest_tree() > 250);
  CHECK(after.largest_tree() <= 64);
  CHECK(after.forest.leaf_count < before.forest.leaf_count * 5 / 4);

  const RandomTrees huge{.trees = 2, .leaves = 2500, .features = 10};
  CHECK(rewritten(huge).second.forest.trees.size() == 2);
  CHECK(!profile_text(huge.make().regressor(huge.input_type())).contains("use_fast_forest"));
}

TEST_CASE("category sets share a few features") {
  const auto [before, after] = rewritten({.trees = 60, .features = 5, .categorical = 2});
  CHECK(before.forest.features.size() > 200);
  CHECK(after.forest.features.size() < before.forest.features.size() / 5);
  CHECK(before.walked_trees == 0);
  CHECK(after.walked_trees > 0);
}

TEST_CASE("an oblivious tree tests its rarest condition last") {
  const auto [before, after] = rewritten({.trees = 40, .leaves = 64, .features = 20, .oblivious = true});
  const auto mean_distance_from_center = [](const ir::Forest& forest) {
    const std::vector<Expr> nodes = ir::branch_nodes(forest.trees);
    double sum = 0;
    for (const Expr node : nodes) sum += std::fabs(ir::as_split(node[0])->threshold);
    return sum / static_cast<double>(nodes.size());
  };
  CHECK(mean_distance_from_center(after.forest) > 1.4 * mean_distance_from_center(before.forest));
}

std::string preprocessed(const RandomTrees& shape, const std::string& steps) {
  return model_from_text(
      text("g (float[N,4] x) => (y) {{ {} y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1, {}> (z) }}",
           steps, shape.make().attributes("target")));
}

/// The inputs that the scaler below takes to the thresholds, and the floats around them.
Tensor unscaled(const Tensor& documents) {
  std::vector<double> cells = documents.to_doubles();
  for (std::size_t i = 0; i < cells.size(); ++i) {
    auto cell = static_cast<float>(cells[i] / (i % 4 == 1 ? -0.7 : 0.3) + 0.1);
    for (std::size_t step = 0; step < i % 3; ++step) cell = std::nextafter(cell, i % 7 < 3 ? -99.F : 99.F);
    cells[i] = cell;
  }
  return floats(documents.shape(), cells);
}

TEST_CASE("imputing and scaling move into the thresholds, to the last bit") {
  const std::string steps = R"(
    filled = ai.onnx.ml.Imputer <imputed_value_floats = [1.0, -2.0, 0.5, 90.0], replaced_value_float = nan> (x)
    z = ai.onnx.ml.Scaler <offset = [0.1, 0.1, 0.1, 0.1], scale = [0.3, -0.7, 0.3, 0.3]> (filled))";
  const RandomTrees shape{.trees = 10};
  const Tensor x = unscaled(shape.documents(2000));
  for (const ModelOptions& options : {ModelOptions(), scalar_columns(4)}) {
    check_exact(preprocessed(shape, steps), x, options);
    check_exact(preprocessed({.trees = 1, .leaves = 60}, steps), x, options);
    const ShippedForest shipped(preprocessed(shape, steps), options);
    for (const Expr feature : shipped.forest.features) {
      const std::vector<Expr> nodes = ir::postorder({&feature, 1});
      CHECK(std::ranges::none_of(
          nodes, [](Expr node) { return node.is(ir::UnaryOp::IsNan) || node.is_number(0.1F); }));
      CHECK(std::ranges::all_of(nodes,
                                [](Expr node) { return node.is_scalar() || node.is(ir::Kind::Feature); }));
    }
  }
}

TEST_CASE("features that mix columns, or come from another forest, stay exact") {
  const RandomTrees shape{.trees = 10};
  const std::string first = RandomTrees{.targets = 4}.make(2).attributes("target");
  for (const std::string& steps :
       {std::string("top = ReduceMax <keepdims = 1> (x, axes) z = Sub(x, top)"), std::string("z = Mul(x, x)"),
        text("sums = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 4, {}> (x) z = ai.onnx.ml.Scaler <offset "
             "= [0.0], scale = [0.001]> (sums)",
             first)}) {
    std::vector<double> cells = shape.documents(500).to_doubles();
    std::ranges::replace_if(cells, [](double cell) { return !std::isfinite(cell); }, 0.1);
    const std::string model = preprocessed(shape, "axes = Constant <value_ints = [1]> () " + steps);
    for (const ModelOptions& options : {ModelOptions(), scalar_columns(4)})
      check_exact(model, floats({500, 4}, cells), options);
  }
}

TEST_CASE("a classifier over scalar columns becomes a scalar formula") {
  const std::string model = model_from_text(R"(
    g (float[N,1] a, float[N,1] b, int64[N,1] kind) => (label, scores) <int64[2] shape = {-1, 3}> {
      numbers = Concat <axis = 1> (a, b)
      filled = ai.onnx.ml.Imputer <imputed_value_floats = [1.0, -2.0], replaced_value_float = nan> (numbers)
      scaled = ai.onnx.ml.Scaler <offset = [0.1, 0.2], scale = [0.3, -0.7]> (filled)
      hot = ai.onnx.ml.OneHotEncoder <cats_int64s = [0, 10, 20]> (kind)
      flat = Reshape(hot, shape)
      x = Concat <axis = 1> (scaled, flat)
      label, scores = ai.onnx.ml.LinearClassifier <classlabels_ints = [0, 1], post_transform = "LOGISTIC",
        coefficients = [-1.0, -2.0, 3.0, -4.0, 0.5, 1.0, 2.0, -3.0, 4.0, -0.5], intercepts = [-0.1, 0.1]> (x)
    })");
  check_matches_onnx_runtime(model, {{"a", floats({3, 1}, {1, kNan, -3})},
                                     {"b", floats({3, 1}, {kNan, 0.1, 2})},
                                     {"kind", int64s({3, 1}, {0, 20, 7})}});
  const ir::Program program = shipped_program(model);
  for (const Expr node : ir::postorder({&program.score, 1}))
    CHECK((node.is_scalar() && !node.is(ir::Kind::Rounding)));
}

TEST_CASE("a document's score is the same alone and in a batch") {
  // The second has more thresholds on one feature than a byte can rank.
  for (const RandomTrees& shape :
       {RandomTrees{.trees = 30, .categorical = 1}, RandomTrees{.trees = 30, .leaves = 60, .features = 1}}) {
    TreeModel trees = shape.make();
    for (TreeModel::Weight& weight : trees.weights) weight.value = std::exp(weight.value / 50);
    for (TreeModel::Node& node : trees.nodes)
      node.threshold += node.mode == "BRANCH_LT" ? 0.001 * static_cast<double>(node.tree) : 0;
    const std::string model = trees.regressor(shape.input_type());
    const Tensor x = shape.documents(300);
    check_matches_onnx_runtime(model, {{"x", x}}, {}, {.relative = 1e-6, .absolute = 0});

    const eval::Evaluator evaluator(shipped_program(model));
    const Tensor together = evaluator.run({&x, 1}).scores;
    std::vector<double> alone;
    for (std::int64_t row = 0; row < 300; ++row) {
      const Tensor document =
          Tensor::borrow(ElementType::Float, {1, shape.features}, &x.cells<float>()[row * shape.features]);
      alone.push_back(evaluator.run({&document, 1}).scores.at(0));
    }
    CHECK(together.to_doubles() == alone);
  }
}

}  // namespace
}  // namespace onnx2expr::testing
