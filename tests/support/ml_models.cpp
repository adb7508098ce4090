#include "support/ml_models.hpp"

#include "ir/facts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <deque>
#include <functional>
#include <random>
#include <utility>

#include "support/meaning.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

template <class Item, class Print>
std::string joined(const std::vector<Item>& items, Print print) {
  std::string result;
  for (const Item& item : items) result += (result.empty() ? "" : ",") + print(item);
  return result;
}

std::string number_text(double value) { return text("{:.17e}", value); }

template <class Field, class Item, class Member>
std::vector<Field> fields(const std::vector<Item>& items, Member member) {
  std::vector<Field> result;
  result.reserve(items.size());
  for (const Item& item : items) result.push_back(item.*member);
  return result;
}

constexpr int kCategories = 12;

double random_threshold(std::mt19937& random) {
  return static_cast<double>(random() % 17 + random() % 17) / 4 - 4;
}

}  // namespace

std::string floats_attribute(const std::string& name, const std::vector<double>& values) {
  return text("{}: floats = [{}]", name, joined(values, number_text));
}

std::string ints_attribute(const std::string& name, const std::vector<std::int64_t>& values) {
  return text("{}: ints = [{}]", name,
              joined(values, [](std::int64_t value) { return std::to_string(value); }));
}

std::string doubles_attribute(const std::string& name, const std::vector<double>& values) {
  return text("{} = double[{}] {{{}}}", name, values.size(), joined(values, number_text));
}

std::string ml_model(const std::string& input_type, const std::string& outputs, const std::string& op_type,
                     const std::string& attributes, int ml_opset) {
  return model_from_text(text(R"(<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : {0}]>
                                 g ({1} x) => ({2}) {{ {2} = ai.onnx.ml.{3} <{4}> (x) }})",
                              ml_opset, input_type, outputs, op_type, attributes));
}

std::int64_t TreeModel::add_stump(const std::string& mode, std::int64_t feature, double threshold,
                                  bool nan_is_true) {
  const std::int64_t tree = next_tree();
  nodes.push_back({tree, 0, "BRANCH_" + mode, feature, threshold, 1, 2, nan_is_true});
  nodes.push_back({tree, 1});
  nodes.push_back({tree, 2});
  return tree;
}

void TreeModel::add_stump(const std::string& mode, double threshold, bool nan_is_true, double if_true,
                          double if_false) {
  const std::int64_t tree = add_stump(mode, 0, threshold, nan_is_true);
  weights.push_back({tree, 1, 0, if_true});
  weights.push_back({tree, 2, 0, if_false});
}

std::string TreeModel::attributes(const std::string& prefix, bool as_doubles) const {
  const auto numbers = [&](const std::string& name, const std::vector<double>& values) {
    return as_doubles ? doubles_attribute(name + "_as_tensor", values) : floats_attribute(name, values);
  };
  const std::vector<std::string> parts{
      ints_attribute("nodes_treeids", fields<std::int64_t>(nodes, &Node::tree)),
      ints_attribute("nodes_nodeids", fields<std::int64_t>(nodes, &Node::id)),
      ints_attribute("nodes_featureids", fields<std::int64_t>(nodes, &Node::feature)),
      ints_attribute("nodes_truenodeids", fields<std::int64_t>(nodes, &Node::if_true)),
      ints_attribute("nodes_falsenodeids", fields<std::int64_t>(nodes, &Node::if_false)),
      ints_attribute("nodes_missing_value_tracks_true", fields<std::int64_t>(nodes, &Node::nan_is_true)),
      text("nodes_modes = [{}]", joined(nodes, [](const Node& node) { return '"' + node.mode + '"'; })),
      numbers("nodes_values", fields<double>(nodes, &Node::threshold)),
      ints_attribute(prefix + "_treeids", fields<std::int64_t>(weights, &Weight::tree)),
      ints_attribute(prefix + "_nodeids", fields<std::int64_t>(weights, &Weight::node)),
      ints_attribute(prefix + "_ids", fields<std::int64_t>(weights, &Weight::target)),
      numbers(prefix + "_weights", fields<double>(weights, &Weight::value))};
  return joined(parts, std::identity());
}

std::string TreeModel::regressor(const std::string& input_type, const std::string& more) const {
  return ml_model(input_type, "y", "TreeEnsembleRegressor",
                  attributes("target", input_type.starts_with("double")) + "," + more);
}

TreeModel RandomTrees::make(std::uint32_t seed) const {
  constexpr std::array kModes{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"};
  std::mt19937 random(seed);
  TreeModel model;
  for (std::int64_t tree = 0; tree < trees; ++tree) {
    const auto first = std::ssize(model.nodes);
    const auto add_leaf = [&] { return model.nodes.emplace_back(tree, std::ssize(model.nodes) - first).id; };
    std::deque<std::int64_t> open{add_leaf()};
    TreeModel::Node test;
    for (unsigned count = 1; std::cmp_less(count, leaves); ++count) {
      if (!oblivious) std::swap(open.front(), open[random() % open.size()]);
      if (!oblivious || std::has_single_bit(count)) {
        test = {tree, 0, kModes[random() % 4], static_cast<std::int64_t>(random() % features),
                random_threshold(random)};
        test.nan_is_true = random() % 2 == 0;
      }
      const bool is_set = test.feature >= features - categorical;
      test.if_true = add_leaf();
      test.if_false = open.front();
      // As converters write a set: a chain of equalities that share their true child.
      for (unsigned link = is_set ? 1 + random() % 6 : 1; link > 0; --link) {
        test.id = std::exchange(test.if_false, add_leaf());
        if (is_set) test.mode = "BRANCH_EQ";
        if (is_set) test.threshold = static_cast<double>(random() % kCategories);
        model.nodes[first + test.id] = test;
      }
      open.pop_front();
      open.push_back(test.if_true);
      open.push_back(test.if_false);
    }
    for (const std::int64_t leaf : open) {
      for (std::int64_t target = 0; target < targets; ++target) {
        model.weights.push_back({tree, leaf, target, static_cast<double>(random() % 2001) - 1000});
      }
    }
  }
  return model;
}

Tensor RandomTrees::documents(std::int64_t count) const {
  std::mt19937 random(count);
  std::vector<double> cells;
  while (std::ssize(cells) < count * features) {
    const bool is_category = std::ssize(cells) % features >= features - categorical;
    const auto usual =
        static_cast<float>(is_category ? random() % (kCategories + 1) : random_threshold(random));
    const std::array<double, 5> unusual{std::nextafter(usual, -99.F), std::nextafter(usual, 99.F), kNan, kInf,
                                        -kInf};
    const std::size_t pick = random() % 24;
    cells.push_back(pick < 8 ? unusual[pick % 5] : usual);
  }
  return floats({count, features}, cells);
}

ModelOptions scalar_columns(int count) {
  ModelOptions options;
  for (int column = 0; column < count; ++column)
    options.features["x"].push_back(text("attribute(c{})", column));
  return options;
}

ShippedForest::ShippedForest(const std::string& model, const ModelOptions& options)
    : program(shipped_program(model, options)) {
  std::vector<ir::Forest> forests = forests_in(program.score);
  std::erase_if(forests, [&](const ir::Forest& found) {
    const bool is_walked = !std::ranges::all_of(found.features, ir::is_float_valued) &&
                           std::ranges::any_of(found.features, [](ir::Expr feature) {
                             return feature.is(ir::BinaryOp::Sub) && feature[1].is(ir::UnaryOp::Floor);
                           });
    walked_trees += is_walked ? std::ssize(found.trees) : 0;
    return is_walked;
  });
  REQUIRE(forests.size() == 1);
  forest = forests.front();
}

std::int64_t ShippedForest::largest_tree() const {
  ir::ForestRecognizer recognizer;
  std::int64_t largest = 0;
  for (const ir::Expr tree : forest.trees) largest = std::max(largest, recognizer.leaf_count(tree));
  return largest;
}

void check_exact(const std::string& model, const Tensor& x, const ModelOptions& options) {
  check_matches_onnx_runtime(model, {{"x", x}}, options, {.relative = 0, .absolute = 0});
}

}  // namespace onnx2expr::testing
