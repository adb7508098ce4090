#include "onnx/load/trainers/ensemble_attributes.hpp"

#include <cmath>
#include <map>
#include <ranges>

namespace onnx2expr::trainers {
namespace {

using Integers = std::vector<std::int64_t>;

class EnsembleWriter {
 public:
  explicit EnsembleWriter(const Booster& booster) : booster_(booster) {}

  /// A set is a chain of equalities that share their true child.
  void add(const Tree& tree) {
    Integers first_ids{0};
    for (const Node& node : tree.nodes)
      first_ids.push_back(first_ids.back() + std::max<std::int64_t>(1, std::ssize(equals_of(node))));
    for (const auto& [node, id] : std::views::zip(tree.nodes, first_ids)) {
      if (node.test == Test::Leaf) {
        add_leaf(id, node, tree.target);
      } else if (node.test != Test::Member) {
        const Column column{node.feature, node.zero_is_missing ? Reading::ZeroAsMissing : Reading::Number};
        add_node(id, node.test == Test::Less ? "BRANCH_LT" : "BRANCH_LEQ", position_of(column),
                 node.threshold, {first_ids[node.left], first_ids[node.right]}, node.missing_goes_left);
      } else {
        const std::vector<double> equals = equals_of(node);
        for (const auto& [step, code] : equals | std::views::enumerate) {
          const std::int64_t next = step + 1 < std::ssize(equals) ? id + step + 1 : first_ids[node.right];
          add_node(id + step, "BRANCH_EQ", position_of({node.feature, Reading::Category}), code,
                   {first_ids[node.left], next}, node.missing_goes_left && !is_encoded(node));
        }
      }
    }
    ++tree_;
  }

  EnsembleAttributes finish(const std::vector<double>& margins) && {
    Attributes attributes{
        {"n_targets", std::int64_t{booster_.target_count}},
        {"nodes_values_as_tensor",
         Tensor::from_doubles(ElementType::Double, {std::ssize(thresholds_)}, thresholds_)}};
    attributes["nodes_treeids"] = std::move(tree_ids_);
    attributes["nodes_nodeids"] = std::move(node_ids_);
    attributes["nodes_featureids"] = std::move(feature_ids_);
    attributes["nodes_truenodeids"] = std::move(true_ids_);
    attributes["nodes_falsenodeids"] = std::move(false_ids_);
    attributes["nodes_missing_value_tracks_true"] = std::move(missing_is_true_);
    attributes["nodes_modes"] = std::move(modes_);
    attributes["target_treeids"] = std::move(weight_tree_ids_);
    attributes["target_nodeids"] = std::move(weight_node_ids_);
    attributes["target_ids"] = std::move(weight_targets_);
    attributes["target_weights"] = std::move(weights_);
    if (!margins.empty()) attributes["base_values"] = std::vector<float>(margins.begin(), margins.end());
    return {std::move(columns_), std::move(attributes)};
  }

 private:
  bool is_encoded(const Node& node) const { return booster_.features[node.feature].vocabulary.has_value(); }

  std::vector<double> equals_of(const Node& node) const {
    if (node.test != Test::Member) return {};
    std::vector<double> codes(node.members.begin(), node.members.end());
    if (node.missing_goes_left && is_encoded(node)) codes.push_back(kUnknownCode);
    // No code is a fraction.
    if (codes.empty()) codes.push_back(-0.5);
    return codes;
  }

  std::int64_t position_of(const Column& column) {
    const auto [entry, is_new] = positions_.try_emplace(column, columns_.size());
    if (is_new) columns_.push_back(column);
    return entry->second;
  }

  void add_node(std::int64_t id, std::string_view mode, std::int64_t column, double threshold,
                std::pair<std::int64_t, std::int64_t> children, bool missing_is_true) {
    tree_ids_.push_back(tree_);
    node_ids_.push_back(id);
    modes_.emplace_back(mode);
    feature_ids_.push_back(column);
    thresholds_.push_back(threshold);
    true_ids_.push_back(children.first);
    false_ids_.push_back(children.second);
    missing_is_true_.push_back(missing_is_true ? 1 : 0);
  }

  void add_leaf(std::int64_t id, const Node& leaf, std::int64_t target) {
    add_node(id, "LEAF", 0, 0, {0, 0}, false);
    for (const double value : leaf.values) {
      weight_tree_ids_.push_back(tree_);
      weight_node_ids_.push_back(id);
      weight_targets_.push_back(target++);
      weights_.push_back(static_cast<float>(value));
    }
  }

  const Booster& booster_;
  std::int64_t tree_ = 0;
  std::map<Column, std::int64_t> positions_;
  std::vector<Column> columns_;
  Integers tree_ids_, node_ids_, feature_ids_, true_ids_, false_ids_, missing_is_true_;
  std::vector<std::string> modes_;
  std::vector<double> thresholds_;
  Integers weight_tree_ids_, weight_node_ids_, weight_targets_;
  std::vector<float> weights_;
};

}  // namespace

EnsembleAttributes ensemble_attributes(const Predictor& predictor) {
  const Booster& booster = predictor.booster;
  EnsembleWriter writer(booster);
  for (const Tree& tree : booster.trees) writer.add(tree);
  if (booster.trees.empty()) writer.add({.nodes = {{.values = std::vector<double>(booster.target_count)}}});
  return std::move(writer).finish(predictor.margins);
}

}  // namespace onnx2expr::trainers
