#include "onnx/ops/ml/ensemble.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "onnx/ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

/// Says which node of which tree is at a position in Ensemble::nodes.
using NodeName = std::function<std::string(std::int32_t position)>;

/// Lists the nodes under each root, children first, and checks them on the way.
class TreeWalker {
 public:
  TreeWalker(const std::vector<TreeNode>& nodes, std::int64_t feature_count)
      : nodes_(nodes), feature_count_(feature_count), last_tree_(nodes.size(), -1), on_path_(nodes.size()) {}

  std::vector<std::int32_t> walk(std::int32_t root, const NodeName& name_of) {
    ++tree_;
    std::vector<std::int32_t> order;
    enter(root, name_of);
    while (!path_.empty()) {
      const std::int32_t position = path_.back();
      const TreeNode& node = nodes_[position];
      if (node.test != Test::Leaf && (enter(node.if_true, name_of) || enter(node.if_false, name_of)))
        continue;
      order.push_back(position);
      on_path_[position] = false;
      path_.pop_back();
    }
    check_tree_size(visited_ += std::ssize(order));
    return order;
  }

 private:
  bool enter(std::int32_t position, const NodeName& name_of) {
    if (position < 0) invalid("{} has a child that is out of range", name_of(path_.back()));
    if (on_path_[position]) {
      invalid("{} leads back to {}; a tree cannot have a cycle", name_of(path_.back()), name_of(position));
    }
    if (last_tree_[position] == tree_) return false;
    const TreeNode& node = nodes_[position];
    if (node.test != Test::Leaf && (node.feature < 0 || node.feature >= feature_count_)) {
      invalid("{} tests feature {}, but the input has features 0 to {}", name_of(position), node.feature,
              feature_count_ - 1);
    }
    last_tree_[position] = tree_;
    on_path_[position] = true;
    path_.push_back(position);
    return true;
  }

  const std::vector<TreeNode>& nodes_;
  std::int64_t feature_count_;
  std::vector<std::int32_t> last_tree_;
  std::vector<bool> on_path_;
  std::vector<std::int32_t> path_;
  std::int32_t tree_ = -1;
  std::int64_t visited_ = 0;
};

/// Finds a node's position from its tree's id and its own.
class NodeIndex {
 public:
  NodeIndex(const Integers& tree_ids, const Integers& node_ids) {
    entries_.reserve(tree_ids.size());
    for (std::size_t i = 0; i < tree_ids.size(); ++i) {
      entries_.push_back({{tree_ids[i], node_ids[i]}, static_cast<std::int32_t>(i)});
    }
    if (!std::ranges::is_sorted(entries_, {}, &Entry::id)) std::ranges::sort(entries_, {}, &Entry::id);
    if (const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::id); twice != entries_.end()) {
      invalid("tree {}, node {} is defined twice", twice->id.first, twice->id.second);
    }
  }

  /// -1 if there is none.
  std::int32_t find(std::int64_t tree, std::int64_t node) const {
    const auto found = std::ranges::lower_bound(entries_, Id{tree, node}, {}, &Entry::id);
    return found != entries_.end() && found->id == Id{tree, node} ? found->position : -1;
  }

 private:
  using Id = std::pair<std::int64_t, std::int64_t>;
  struct Entry {
    Id id;
    std::int32_t position;
  };

  std::vector<Entry> entries_;
};

/// An id too large for any input stays too large.
std::int32_t narrow_id(std::int64_t id) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(id, INT32_MIN, INT32_MAX));
}

Test test_named(const std::string& mode, const NodeName& name_of, std::int32_t position) {
  static constexpr std::array<std::string_view, 6> kNames{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                          "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (mode == "LEAF") return Test::Leaf;
  const auto* const found = std::ranges::find(kNames, mode);
  if (found == kNames.end()) {
    invalid("{} has the mode '{}'; expected LEAF, or BRANCH_ and LEQ, LT, GTE, GT, EQ or NEQ",
            name_of(position), mode);
  }
  return static_cast<Test>(found - kNames.begin());
}

/// The list of integers `name`, which has one entry for each of `count` nodes or weights.
const Integers& column(const Context& op, std::string_view name, std::size_t count) {
  const Integers& values = op.integers(name);
  check_length(name, values.size(), count);
  return values;
}

void read_missing_directions(const Context& op, std::span<TreeNode> nodes) {
  if (op.integers("nodes_missing_value_tracks_true").empty()) return;
  const Integers& tracks_true = column(op, "nodes_missing_value_tracks_true", nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) nodes[i].nan_is_true = tracks_true[i] != 0;
}

void read_weights(const Context& op, const std::string& prefix, const NodeIndex& index, Ensemble& ensemble) {
  const std::vector<double> values = numbers_or_tensor(op, prefix + "_weights");
  const Integers& trees = column(op, prefix + "_treeids", values.size());
  const Integers& nodes = column(op, prefix + "_nodeids", values.size());
  const Integers& targets = column(op, prefix + "_ids", values.size());

  std::vector<std::pair<std::int32_t, std::size_t>> leaf_and_weight;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::int32_t position = index.find(trees[i], nodes[i]);
    check(position >= 0, "tree {}, node {} has a weight, but there is no such node", trees[i], nodes[i]);
    check(targets[i] >= 0 && targets[i] < ensemble.target_count,
          "tree {}, node {} has a weight for {} {}; expected 0 to {}", trees[i], nodes[i], prefix, targets[i],
          ensemble.target_count - 1);
    // Old converters put weights on branches too, which ONNX Runtime ignores.
    if (ensemble.nodes[position].test == Test::Leaf) leaf_and_weight.emplace_back(position, i);
  }
  std::ranges::sort(leaf_and_weight);
  for (const auto& [position, i] : leaf_and_weight) {
    TreeNode& leaf = ensemble.nodes[position];
    if (leaf.count == 0) leaf.first = static_cast<std::int32_t>(ensemble.weights.size());
    ++leaf.count;
    ensemble.weights.push_back({targets[i], values[i]});
  }
}

void read_members(const Context& op, Ensemble& ensemble) {
  if (op.has("membership_values")) ensemble.members = numbers_in(op, "membership_values");
  const auto end = static_cast<std::int32_t>(ensemble.members.size());
  std::int32_t next = 0;
  for (TreeNode& node : ensemble.nodes) {
    if (node.test != Test::Member) continue;
    check(next < end, "node {} tests for membership, but membership_values has no set left for it",
          &node - ensemble.nodes.data());
    node.first = next;
    while (next < end && !std::isnan(ensemble.members[next])) ++next;
    node.count = next++ - node.first;
  }
}

}  // namespace

std::vector<double> numbers_or_tensor(const Context& op, const std::string& name) {
  if (op.has(name + "_as_tensor")) return numbers_in(op, name + "_as_tensor");
  return {op.floats(name).begin(), op.floats(name).end()};
}

Ensemble read_ensemble_by_ids(const Context& op, std::string_view weight_prefix, std::int64_t target_count,
                              std::int64_t feature_count) {
  const Integers& tree_ids = op.integers("nodes_treeids");
  const std::size_t count = tree_ids.size();
  check(count > 0, "nodes_treeids is empty; expected at least one tree");
  const Integers& node_ids = column(op, "nodes_nodeids", count);
  const Integers& features = column(op, "nodes_featureids", count);
  const Integers& true_ids = column(op, "nodes_truenodeids", count);
  const Integers& false_ids = column(op, "nodes_falsenodeids", count);
  const std::vector<std::string>& modes = op.strings("nodes_modes");
  const std::vector<double> thresholds = numbers_or_tensor(op, "nodes_values");
  check_length("nodes_modes", modes.size(), count);
  check_length("nodes_values", thresholds.size(), count);

  const NodeName name_of = [&](std::int32_t i) { return text("tree {}, node {}", tree_ids[i], node_ids[i]); };
  const NodeIndex index(tree_ids, node_ids);
  Ensemble ensemble{.nodes = std::vector<TreeNode>(count), .target_count = target_count};
  std::map<std::int64_t, std::int32_t> roots;
  for (std::int32_t i = 0; i < std::ssize(tree_ids); ++i) {
    roots.try_emplace(tree_ids[i], i);
    TreeNode& node = ensemble.nodes[i];
    node.test = test_named(modes[i], name_of, i);
    if (node.test == Test::Leaf) continue;
    const auto child = [&](std::int64_t id) {
      const std::int32_t position = index.find(tree_ids[i], id);
      if (position < 0) invalid("{} has the child {}, but the tree has no such node", name_of(i), id);
      return position;
    };
    node.threshold = thresholds[i];
    node.feature = narrow_id(features[i]);
    node.if_true = child(true_ids[i]);
    node.if_false = child(false_ids[i]);
  }
  read_missing_directions(op, ensemble.nodes);
  read_weights(op, std::string(weight_prefix), index, ensemble);

  TreeWalker walker(ensemble.nodes, feature_count);
  for (const auto& [id, root] : roots) ensemble.trees.push_back(walker.walk(root, name_of));
  return ensemble;
}

Ensemble read_ensemble_by_positions(const Context& op, std::int64_t feature_count) {
  const std::vector<double> modes = numbers_in(op, "nodes_modes");
  const std::vector<double> thresholds = numbers_in(op, "nodes_splits");
  const std::vector<double> values = numbers_in(op, "leaf_weights");
  const std::size_t count = modes.size();
  check_length("nodes_splits", thresholds.size(), count);
  const Integers& features = column(op, "nodes_featureids", count);
  const Integers& targets = column(op, "leaf_targetids", values.size());
  const std::array ids{&column(op, "nodes_truenodeids", count), &column(op, "nodes_falsenodeids", count)};
  const std::array are_leaves{&column(op, "nodes_trueleafs", count), &column(op, "nodes_falseleafs", count)};

  // The leaves follow the branches. A child out of range is reported by the walk, which knows the tree.
  Ensemble ensemble{.nodes = std::vector<TreeNode>(count), .target_count = op.integer("n_targets")};
  const auto child = [&](std::size_t i, std::size_t side) {
    const bool is_leaf = (*are_leaves[side])[i] != 0;
    const std::int64_t id = (*ids[side])[i];
    const std::int64_t limit = is_leaf ? std::ssize(values) : std::ssize(modes);
    return id >= 0 && id < limit ? narrow_id(is_leaf ? std::ssize(modes) + id : id) : -1;
  };
  for (std::size_t i = 0; i < count; ++i) {
    check(modes[i] >= 0 && modes[i] < static_cast<int>(Test::Leaf),
          "node {} has the mode {}; expected 0 to 6", i, modes[i]);
    ensemble.nodes[i] = {.threshold = thresholds[i],
                         .feature = narrow_id(features[i]),
                         .if_true = child(i, 0),
                         .if_false = child(i, 1),
                         .test = static_cast<Test>(modes[i])};
  }
  read_missing_directions(op, ensemble.nodes);
  read_members(op, ensemble);
  for (std::int32_t i = 0; i < std::ssize(values); ++i) {
    check(targets[i] >= 0 && targets[i] < ensemble.target_count,
          "leaf {} has a weight for target {}; expected 0 to {}", i, targets[i], ensemble.target_count - 1);
    ensemble.nodes.push_back({.first = i, .count = 1});
    ensemble.weights.push_back({targets[i], values[i]});
  }

  check(!op.integers("tree_roots").empty(), "tree_roots is empty; expected at least one tree");
  TreeWalker walker(ensemble.nodes, feature_count);
  for (const std::int64_t root : op.integers("tree_roots")) {
    const std::size_t tree = ensemble.trees.size();
    check(root >= 0 && root < std::ssize(modes), "tree {} starts at node {}; expected 0 to {}", tree, root,
          std::ssize(modes) - 1);
    const NodeName name_of = [&](std::int32_t i) { return text("tree {}, node {}", tree, i); };
    ensemble.trees.push_back(walker.walk(narrow_id(root), name_of));
  }
  return ensemble;
}

}  // namespace onnx2expr::ops
