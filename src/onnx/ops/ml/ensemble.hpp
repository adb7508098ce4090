#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "onnx/ops/family.hpp"

/// The trees of any of the three tree operators, checked.
namespace onnx2expr::ops {

/// Numbered as TreeEnsemble's `nodes_modes`.
enum class Test : std::uint8_t { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member, Leaf };

struct TreeNode {
  double threshold = 0;
  std::int32_t feature = 0;
  /// Positions in Ensemble::nodes.
  std::int32_t if_true = 0;
  std::int32_t if_false = 0;
  /// A leaf's weights, or the members of a set.
  std::int32_t first = 0;
  std::int32_t count = 0;
  Test test = Test::Leaf;
  bool nan_is_true = false;
};

struct Weight {
  std::int64_t target = 0;
  double value = 0;
};

struct Ensemble {
  std::vector<TreeNode> nodes;
  /// The nodes of each tree, each after its children, so that the root is last.
  std::vector<std::vector<std::int32_t>> trees;
  std::vector<Weight> weights;
  std::vector<double> members;
  std::int64_t target_count = 0;

  std::span<const Weight> weights_of(const TreeNode& leaf) const {
    return std::span(weights).subspan(leaf.first, leaf.count);
  }
  std::span<const double> members_of(const TreeNode& node) const {
    return std::span(members).subspan(node.first, node.count);
  }
};

/// Reads TreeEnsembleRegressor, whose weights' attributes start with "target", or TreeEnsembleClassifier,
/// with "class".
Ensemble read_ensemble_by_ids(const Context& op, std::string_view weight_prefix, std::int64_t target_count,
                              std::int64_t feature_count);
/// Reads TreeEnsemble.
Ensemble read_ensemble_by_positions(const Context& op, std::int64_t feature_count);

/// The attribute `name`, or `name_as_tensor` where the model has that.
std::vector<double> numbers_or_tensor(const Context& op, const std::string& name);

}  // namespace onnx2expr::ops
