#include "onnx/load/trainers/booster.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tensor/context.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::trainers {
namespace {

std::int32_t count_up_to(double number, std::int64_t limit, std::string_view what) {
  if (number > static_cast<double>(limit))
    fail(ErrorKind::Limit, "the model has {} {}, and the limit is {}", number, what, limit);
  return whole(number, text("the number of {}", what));
}

void check_leaf(const Node& leaf, const Tree& tree, const Booster& booster) {
  if (tree.target + std::ssize(leaf.values) > booster.target_count)
    damaged("a leaf has a value for a target beyond the model's {}", booster.target_count);
  for (const double value : leaf.values) {
    if (!std::isfinite(static_cast<float>(value)))
      fail(ErrorKind::Unsupported, "a leaf has the value {}, but Vespa needs a finite float there", value);
  }
}

/// The nodes that the root leads to, level by level.
std::vector<Node> reached_nodes(Tree& tree, const Booster& booster) {
  std::vector<bool> is_reached(tree.nodes.size());
  std::vector<Node> reached;
  const auto reach = [&](std::int32_t position) {
    if (position < 0 || position >= std::ssize(tree.nodes)) damaged("there is no node {}", position);
    if (is_reached[position]) damaged("node {} is reached twice", position);
    is_reached[position] = true;
    reached.push_back(std::move(tree.nodes[position]));
    return static_cast<std::int32_t>(reached.size() - 1);
  };
  reach(0);
  for (std::size_t next = 0; next < reached.size(); ++next) {
    if (reached[next].test == Test::Leaf) {
      check_leaf(reached[next], tree, booster);
      continue;
    }
    whole(reached[next].feature, "a node's feature", 0, std::ssize(booster.features) - 1);
    if (std::isnan(reached[next].threshold)) damaged("a threshold is no number");
    const std::int32_t left = reach(reached[next].left);
    const std::int32_t right = reach(reached[next].right);
    reached[next].left = left;
    reached[next].right = right;
  }
  return reached;
}

Vocabulary by_position(const Tensor& keys) {
  std::vector<double> codes(static_cast<std::size_t>(keys.size()));
  std::ranges::iota(codes, 0);
  return {keys, codes};
}

}  // namespace

std::int32_t whole(double number, std::string_view what, std::int64_t least, std::int64_t most) {
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most))
    damaged("{} is {}, and not a whole number from {} to {}", what, number, least, most);
  return static_cast<std::int32_t>(number);
}

std::int32_t feature_count(double number) {
  return count_up_to(number, limits::kTrainerFeatures, "features");
}

std::int32_t target_count(double number) {
  return std::max(1, count_up_to(number, limits::kTrainerTargets, "classes or targets"));
}

void NodeBudget::spend(std::size_t count) {
  spent_ += count;
  if (spent_ <= limits::kTrainerNodes) return;
  fail(ErrorKind::Limit,
       "the trees have more than {} nodes and categories in their sets, which is the limit. Train fewer or "
       "smaller trees",
       limits::kTrainerNodes);
}

Booster checked(Booster booster) {
  std::set<std::string_view> names;
  for (const Feature& feature : booster.features) {
    if (feature.name.empty() || !names.insert(feature.name).second) {
      fail(ErrorKind::BadModel,
           "the feature name {:?} is empty or repeated; give each column a name of its own", feature.name);
    }
  }
  for (Tree& tree : booster.trees) {
    tree.nodes = in_context([&] { return text("tree {}", &tree - booster.trees.data()); },
                            [&] { return reached_nodes(tree, booster); });
  }
  return booster;
}

std::vector<bool> used_features(const Booster& booster) {
  std::vector<bool> is_used(booster.features.size(), !booster.coefficients.empty());
  for (const Tree& tree : booster.trees) {
    for (const Node& node : tree.nodes) {
      if (node.test != Test::Leaf) is_used[node.feature] = true;
    }
  }
  return is_used;
}

std::vector<std::vector<double>> tested_codes(const Booster& booster) {
  std::vector<std::vector<double>> by_feature(booster.features.size());
  for (const Tree& tree : booster.trees) {
    for (const Node& node : tree.nodes) {
      if (node.test == Test::Member) by_feature[node.feature].append_range(node.members);
    }
  }
  for (std::vector<double>& codes : by_feature) {
    std::ranges::sort(codes);
    codes.erase(std::ranges::unique(codes).begin(), codes.end());
  }
  return by_feature;
}

Vocabulary vocabulary_of(std::vector<std::string> keys) {
  const Shape shape{std::ssize(keys)};
  return by_position(Tensor::from_strings(shape, std::move(keys)));
}

Vocabulary vocabulary_of(const std::vector<double>& keys) {
  constexpr double kExactInDouble = 0x1p53;
  for (const double key : keys) {
    if (std::fabs(key) < kExactInDouble) continue;
    fail(ErrorKind::Unsupported,
         "the category {} is past 2^53, where Vespa cannot tell integers apart; use smaller ids or strings",
         key);
  }
  return by_position(Tensor::from_doubles(ElementType::Double, {std::ssize(keys)}, keys));
}

}  // namespace onnx2expr::trainers
