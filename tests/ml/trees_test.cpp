#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <functional>

#include "ir/facts.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "support/ml_models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr double kLargestFloat = std::numeric_limits<float>::max();

Tensor column(ElementType type, const std::vector<double>& values) {
  return Tensor::from_doubles(type, {std::ssize(values), 1}, values);
}

/// Each float, its neighbours, and the doubles around the midpoints between them.
std::vector<double> values_around(const std::vector<double>& centers) {
  std::vector<double> values{
      kNan, -0.0, 1e300, -1e300, 1e-300, 0x1p128 - 0x1p103, 0x1p128 - 0x1p103 - 0x1p75};
  for (const double center : centers) {
    const auto nearest = static_cast<float>(center);
    values.append_range(
        std::vector<double>{center, nearest, std::nextafter(center, kInf), std::nextafter(center, -kInf)});
    for (const double direction : {-kInf, kInf}) {
      const double neighbour = std::nextafter(nearest, static_cast<float>(direction));
      const double midpoint = (neighbour + nearest) / 2;
      values.append_range(
          std::vector{neighbour, midpoint, std::nextafter(midpoint, kInf), std::nextafter(midpoint, -kInf)});
    }
  }
  return values;
}

/// The sum's bits tell which way each stump went.
TreeModel stumps_of(const std::string& mode, const std::vector<double>& thresholds) {
  TreeModel model;
  for (const double threshold : thresholds) {
    for (const bool nan_is_true : {false, true}) {
      model.add_stump(mode, threshold, nan_is_true, std::ldexp(1, static_cast<int>(model.next_tree())), 0);
    }
  }
  return model;
}

TEST_CASE("a stump at 0.671 decides on the value rounded to float") {
  const float threshold = 0.671F;
  const std::vector<double> values = values_around({0.671});
  for (const int stumps : {1, 2}) {
    TreeModel model;
    for (int i = 0; i < stumps; ++i) model.add_stump("LEQ", threshold, false, 1, 2 + i);
    std::vector<double> expected;
    expected.reserve(values.size());
    for (const double value : values)
      expected.push_back(static_cast<float>(value) <= threshold ? stumps : 3 * stumps - 1);
    check_outputs(model.regressor("float[N,1]"), {{"x", column(ElementType::Double, values)}},
                  {column(ElementType::Float, expected)});
  }
}

TEST_CASE("stumps with opposite missing-value directions each follow their own") {
  TreeModel model;
  model.add_stump("LT", -1, true, 1, 2);
  model.add_stump("LT", 1, false, 10, 20);
  check_outputs(model.regressor("float[N,1]"), {{"x", floats({2, 1}, {kNan, 0})}},
                {floats({2, 1}, {21, 12})});
  for (const auto& [value, expected] : {std::pair{kNan, 21}, {0, 12}}) {
    ModelOptions options;
    options.pins["x"] = floats({1, 1}, {value});
    check_outputs(model.regressor("float[1,1]"), {}, {floats({1, 1}, {static_cast<double>(expected)})},
                  options);
  }
}

TEST_CASE("every branch mode takes ONNX Runtime's branch at and beside any threshold") {
  const std::vector<double> thresholds{0.671,          0,    -1,    0x1p-126, 16777216, kLargestFloat,
                                       -kLargestFloat, kInf, -kInf, kNan};
  const std::vector<double> values = values_around(thresholds);
  for (const std::string mode : {"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"}) {
    CAPTURE(mode);
    const TreeModel trees = stumps_of(mode, thresholds);
    const std::string model = trees.regressor("float[N,1]");
    const std::vector<Tensor> expected = run_onnx_runtime(model, {{"x", column(ElementType::Float, values)}});
    check_outputs(model, {{"x", column(ElementType::Double, values)}}, expected, {}, {0, 0});
    check_exact(trees.regressor("double[N,1]"), column(ElementType::Double, values));
    const Tensor whole = column(ElementType::Int64, {-2, -1, 0, 1, 16777216, 16777217, 16777218});
    check_exact(ml_model("int64[N,1]", "label, scores", "TreeEnsembleClassifier",
                         trees.attributes("class") + ", classlabels_int64s = [0, 1]"),
                whole);
  }
}

TEST_CASE("a chain of equalities becomes one set, whatever its members") {
  const std::vector<double> members{3, -1, kInf, 0.671, 3};
  TreeModel trees;
  for (std::int64_t id = 0; id < 5; ++id)
    trees.nodes.push_back({0, id, "BRANCH_EQ", 0, members[id], 6, id + 1, id == 2});
  for (const std::int64_t id : {5, 6}) {
    trees.nodes.push_back({0, id});
    trees.weights.push_back({0, id, 0, static_cast<double>(id)});
  }
  trees.add_stump("LT", 0, false, 10, 20);
  const Tensor x = floats({7, 1}, {3, -1, kInf, 0.671, kNan, 0, -kInf});
  check_outputs(trees.regressor("float[N,1]"), {{"x", x}}, {floats({7, 1}, {26, 16, 26, 26, 26, 25, 15})});
  CHECK(ShippedForest(trees.regressor("float[N,1]")).largest_tree() == 2);
}

TEST_CASE("forests are in the form that every tree engine computes exactly") {
  const RandomTrees shape{.categorical = 1};
  const TreeModel trees = shape.make();
  for (const std::string type : {"float[N,4]", "double[N,4]", "int64[N,4]"}) {
    for (ModelOptions options : {ModelOptions(), scalar_columns(4)}) {
      for (const bool optimize : {false, true}) {
        CAPTURE(type, options.features.size(), optimize);
        options.optimize = optimize;
        const std::string model =
            trees.regressor(type, "n_targets = 1, " + (type.starts_with("double")
                                                           ? doubles_attribute("base_values_as_tensor", {0.1})
                                                           : floats_attribute("base_values", {0.1})));
        const ShippedForest shipped(model, options);
        CHECK(std::ssize(shipped.forest.trees) + shipped.walked_trees >= shape.trees);
        CHECK(shipped.forest.has_float_numbers);
        CHECK(std::ranges::all_of(shipped.forest.features, ir::is_float_valued));
        CHECK_THAT(profile_text(model, options), ContainsSubstring("vespa.eval.use_fast_forest"));
      }
    }
  }
}

TEST_CASE("scalar features reach the trees with no tensor in between") {
  const ShippedForest shipped(RandomTrees{.categorical = 1}.make().regressor("float[N,4]"),
                              scalar_columns(4));
  CHECK(std::ranges::all_of(ir::postorder({&shipped.program.score, 1}), &ir::Expr::is_scalar));
}

TEST_CASE("every aggregate and post-transform matches ONNX Runtime") {
  for (const int targets : {1, 3}) {
    const RandomTrees shape{.trees = 4, .leaves = 5, .categorical = 1, .targets = targets};
    TreeModel trees = shape.make();
    for (TreeModel::Weight& weight : trees.weights) weight.value = (weight.value + 1001) / 20000;
    // Some documents then get no weight at all for the last target.
    if (targets > 1)
      std::erase_if(trees.weights,
                    [](const auto& weight) { return weight.target == 2 && weight.node % 4 != 0; });
    // ONNX Runtime leaves out such a target's base value; specification_test.cpp has that case.
    std::vector<double> offsets(targets, 0.01);
    if (targets > 1) offsets.back() = 0;
    const std::string bases = floats_attribute("base_values", offsets);
    for (const std::string aggregate : {"SUM", "AVERAGE", "MIN", "MAX"}) {
      for (const std::string transform : {"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"}) {
        // It also leaves these out for a single score.
        if (targets == 1 && transform != "NONE" && transform != "PROBIT") continue;
        CAPTURE(targets, aggregate, transform);
        const std::string more =
            text(R"(n_targets = {}, aggregate_function = "{}", post_transform = "{}", {})", targets,
                 aggregate, transform, bases);
        check_matches_onnx_runtime(trees.regressor(shape.input_type(), more), {{"x", shape.documents(100)}});
      }
    }
  }
}

TEST_CASE("classifiers match ONNX Runtime, with its convention for two classes") {
  struct Case {
    std::string labels;
    /// For the two leaves of a stump.
    std::vector<TreeModel::Weight> weights;
    /// Beyond these, ONNX Runtime departs from the specification; specification_test.cpp has those cases.
    std::vector<std::string> transforms{"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"};
    std::vector<std::string> bases{"", "base_values = [0.01],"};
  };
  const std::string two = "classlabels_int64s = [5, 7]";
  const std::string words = R"(classlabels_strings = ["no", "yes"])";
  const std::vector<Case> cases{
      {two, {{0, 1, 0, 0.2}, {0, 2, 0, 0.7}}, {"NONE"}},
      {two, {{0, 1, 0, 0.6}, {0, 2, 0, 0.7}}, {"LOGISTIC"}},
      {two, {{0, 1, 0, -0.2}, {0, 2, 0, 0.3}}, {"NONE", "LOGISTIC"}},
      {two, {{0, 1, 1, 0.2}, {0, 2, 1, 0.7}}, {"NONE"}},
      {two, {{0, 1, 1, -0.2}, {0, 2, 1, 0.3}}},
      {words, {{0, 1, 0, -0.2}, {0, 2, 0, 0.3}}, {"NONE", "LOGISTIC"}},
      {words, {{0, 1, 0, 0.8}, {0, 1, 1, -1}, {0, 2, 0, 0.1}, {0, 2, 1, 0.9}}},
      {.labels = "classlabels_int64s = [9, 3, 4]",
       .weights = {{0, 1, 1, -0.2}, {0, 2, 0, 0.3}, {0, 2, 2, 0.3}},
       .bases = {"", "base_values = [0.01, 0.04, 0.0],"}},
      {.labels = R"(classlabels_strings = ["a", "b", "c"])",
       .weights = {{0, 1, 2, 0.2}, {0, 1, 2, 0.2}, {0, 2, 1, 0.3}},
       .bases = {"", "base_values = [0.01, 0.04, 0.02],"}},
  };
  for (const auto& [labels, weights, transforms, all_bases] : cases) {
    for (const std::string& bases : all_bases) {
      for (const std::string& transform : transforms) {
        TreeModel trees;
        trees.add_stump("LT", 0, 0);
        trees.weights = weights;
        const std::string attributes =
            text(R"({}, {} post_transform = "{}", {})", labels, bases, transform, trees.attributes("class"));
        CAPTURE(attributes);
        check_matches_onnx_runtime(
            ml_model("float[N,1]", "label, scores", "TreeEnsembleClassifier", attributes),
            {{"x", floats({2, 1}, {-1, 1})}});
      }
    }
  }
}

TEST_CASE("a fixed number of rows gets a forest for each") {
  const RandomTrees shape{.trees = 3, .targets = 3};
  const std::string attributes = shape.make().attributes("class") + ", classlabels_int64s = [4, 5, 6]";
  check_exact(ml_model("float[5,4]", "label, scores", "TreeEnsembleClassifier", attributes),
              shape.documents(5));
}

std::string tree_ensemble(const std::string& true_nodes, const std::string& false_nodes = "1, 2, 3, 5") {
  return ml_model("double[N,2]", "y", "TreeEnsemble",
                  R"(
    n_targets = 2, tree_roots = [0, 3], nodes_modes = uint8[4] {0, 6, 5, 6}, nodes_featureids = [0, 1, 1, 1],
    nodes_splits = double[4] {0.1, 0.0, 3.0, 0.0}, nodes_missing_value_tracks_true = [0, 1, 0, 0],
    membership_values = double[7] {1.0, 2.0, 40.0, nan, 2.0, 3.0, nan},
    nodes_trueleafs = [1, 1, 1, 1], nodes_falseleafs = [0, 0, 1, 1], leaf_targetids = [0, 0, 0, 0, 1, 1],
    leaf_weights = double[6] {0.1, 0.2, 1e9, 0.4, 0.123456789012, -7.7},
    nodes_truenodeids = [)" +
                      true_nodes + "], nodes_falsenodeids = [" + false_nodes + "]",
                  5);
}

TEST_CASE("TreeEnsemble keeps doubles, and tests sets") {
  std::vector<double> cells;
  for (const double first : {0.1, std::nextafter(0.1, 1.0), kNan}) {
    for (const double second : {1.0, 2.0, 3.0, 3.5, 40.0, 41.0, kNan})
      cells.append_range(std::vector{first, second});
  }
  const Tensor x = Tensor::from_doubles(ElementType::Double, {21, 2}, cells);
  check_matches_onnx_runtime(tree_ensemble("0, 1, 2, 4"), {{"x", x}}, {}, {.relative = 1e-14, .absolute = 0});
  // ONNX Runtime takes 2.5 for the member 2 of a set that has 40 too.
  check_outputs(tree_ensemble("0, 1, 2, 4"),
                {{"x", Tensor::from_doubles(ElementType::Double, {1, 2}, {1, 2.5})}},
                {Tensor::from_doubles(ElementType::Double, {1, 2}, {1e9, -7.7})});
}

TEST_CASE("a broken tree gets an error that names the tree and the node") {
  const std::vector<std::pair<std::function<void(TreeModel&)>, std::string>> cases{
      {[](TreeModel& model) { model.nodes[3].feature = 1; }, "tree 1, node 0 tests feature 1"},
      {[](TreeModel& model) { model.nodes[3].feature = -1; }, "tree 1, node 0 tests feature -1"},
      {[](TreeModel& model) { model.nodes[3].if_false = 9; }, "tree 1, node 0 has the child 9"},
      {[](TreeModel& model) { model.nodes[3].if_true = 0; }, "tree 1, node 0 leads back to tree 1, node 0"},
      {[](TreeModel& model) { model.nodes[5] = {1, 2, "BRANCH_LT", 0, 0, 1, 0}; },
       "tree 1, node 2 leads back to tree 1, node 0"},
      {[](TreeModel& model) { model.nodes[5].id = 1; }, "tree 1, node 1 is defined twice"},
      {[](TreeModel& model) { model.nodes[4].mode = "TWIG"; }, "tree 1, node 1 has the mode 'TWIG'"},
      {[](TreeModel& model) { model.weights[3].node = 7; }, "tree 1, node 7 has a weight"},
      {[](TreeModel& model) { model.weights[3].target = 1; }, "tree 1, node 2 has a weight for target 1"},
  };
  for (const auto& [spoil, message] : cases) {
    TreeModel model = stumps_of("LT", {0});
    spoil(model);
    CHECK_THAT(refusal(model.regressor("float[N,1]")), ContainsSubstring(message));
  }
  CHECK_THAT(refusal(tree_ensemble("0, 1, 2, 6")),
             ContainsSubstring("tree 1, node 3 has a child that is out of range"));
  CHECK_THAT(refusal(tree_ensemble("0, 1, 2, 4", "1, 0, 3, 5")),
             ContainsSubstring("tree 0, node 1 leads back"));
}

TEST_CASE("a thousand trees of 255 leaves compile") {
  const RandomTrees shape{.trees = 1000, .leaves = 255, .features = 100};
  const std::string model = shape.make().regressor(shape.input_type());
  const Tensors inputs{{"x", shape.documents(20)}};
  check_close(run_compiled(model, inputs).at(0), run_onnx_runtime(model, inputs).at(0), {0, 0});
}

TEST_CASE("shared nodes that stand for a huge tree are refused") {
  TreeModel model;
  for (std::int64_t id = 0; id < 100; ++id)
    model.nodes.push_back({0, id, "BRANCH_LT", 0, static_cast<double>(id), id + 1, id + 2});
  for (const std::int64_t id : {100, 101}) {
    model.nodes.push_back({0, id});
    model.weights.push_back({0, id, 0, static_cast<double>(id)});
  }
  CHECK_THAT(refusal(model.regressor("float[N,1]")), ContainsSubstring("leaves when written out"));
}

/// Gives the number of whole numbers from 0 that the input has reached, up to the depth.
std::string chain(std::int64_t depth) {
  TreeModel model;
  for (std::int64_t level = 0; level <= depth; ++level) {
    const auto number = static_cast<double>(level);
    if (level < depth)
      model.nodes.push_back({0, 2 * level, "BRANCH_LT", 0, number, 2 * level + 1, 2 * level + 2});
    const std::int64_t leaf = model.nodes.emplace_back(0, std::min(2 * level + 1, 2 * depth)).id;
    model.weights.push_back({0, leaf, 0, number});
  }
  return model.regressor("float[N,1]");
}

TEST_CASE("a tree that is thousands of nodes deep compiles") {
  check_outputs(chain(5000), {{"x", floats({4, 1}, {-1, 700, 4998.5, kNan})}},
                {floats({4, 1}, {0, 701, 4999, 5000})});
}

}  // namespace
}  // namespace onnx2expr::testing
