#include "onnx/ops/ml/totals.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "ir/forest.hpp"
#include "ir/rounding.hpp"
#include "onnx/ops/ml/common.hpp"
#include "onnx/ops/ml/splits.hpp"

namespace onnx2expr::ops {
namespace {

using Tree = std::vector<std::int32_t>;
using LeafValue = std::function<double(const TreeNode&)>;

/// Builds the expressions of trees, for one row.
class TreeBuilder {
 public:
  TreeBuilder(const Ensemble& ensemble, const Value& rows, std::int64_t row, std::int64_t& leaves_so_far)
      : ensemble_(ensemble),
        splitter_(ensemble, rows, row),
        pool_(rows.builder().pool()),
        built_(ensemble.nodes.size()),
        leaves_so_far_(leaves_so_far) {}

  Expr build(const Tree& tree, const LeafValue& leaf_value) {
    for (const std::int32_t position : tree) {
      const TreeNode& node = ensemble_.nodes[position];
      Built& result = built_[position];
      if (node.test == Test::Leaf) {
        result = {.expression = pool_.number(leaf_value(node)), .leaves = 1};
        continue;
      }
      const Built& otherwise = built_[node.if_false];
      result = {.if_true = finish(node.if_true), .leaves = otherwise.leaves};
      const TreeNode& next = ensemble_.nodes[node.if_false];
      result.is_chained = node.test == Test::Equal && next.test == Test::Equal &&
                          next.feature == node.feature && otherwise.if_true == result.if_true;
      if (result.is_chained) continue;
      result.if_false = finish(node.if_false);
      result.leaves += built_[node.if_true].leaves;
      check_tree_size(leaves_so_far_ + result.leaves);
    }
    leaves_so_far_ += built_[tree.back()].leaves;
    return finish(tree.back());
  }

 private:
  struct Built {
    Expr expression;
    Expr if_true;
    Expr if_false;
    /// As written out, where shared nodes repeat.
    std::int64_t leaves = 0;
    /// Converters write a set as a chain of equalities with one outcome, which the false child continues.
    bool is_chained = false;
  };

  /// The node's expression, made only on demand so that a chain becomes one set.
  Expr finish(std::int32_t position) {
    Built& built = built_[position];
    if (!built.expression) built.expression = make_branch(position);
    return built.expression;
  }

  Expr make_branch(std::int32_t position) {
    const TreeNode& node = ensemble_.nodes[position];
    const Built& built = built_[position];
    if (node.test < Test::Equal) return splitter_.by_order(node, built.if_true, built.if_false);
    if (node.test == Test::NotEqual) {
      return splitter_.by_category(node, {node.threshold}, false, built.if_false, built.if_true);
    }
    std::vector<double> members(ensemble_.members_of(node).begin(), ensemble_.members_of(node).end());
    bool has_nan = false;
    for (;; position = ensemble_.nodes[position].if_false) {
      if (node.test == Test::Equal) members.push_back(ensemble_.nodes[position].threshold);
      has_nan |= ensemble_.nodes[position].nan_is_true;
      if (!built_[position].is_chained) break;
    }
    return splitter_.by_category(node, members, has_nan, built.if_true, built_[position].if_false);
  }

  const Ensemble& ensemble_;
  Splitter splitter_;
  ir::Pool& pool_;
  std::vector<Built> built_;
  std::int64_t& leaves_so_far_;
};

/// The trees that have a weight for one target.
struct Contributors {
  std::vector<const Tree*> trees;
  /// One of them has such a weight in every leaf.
  bool always_has_weight = false;
};

std::vector<Contributors> contributors_by_target(const Ensemble& ensemble) {
  std::vector<Contributors> result(ensemble.target_count);
  for (const Tree& tree : ensemble.trees) {
    struct Seen {
      std::int64_t leaves = 0;
      std::int32_t last_leaf = -1;
    };
    std::map<std::int64_t, Seen> seen_by_target;
    std::int64_t leaves = 0;
    for (const std::int32_t position : tree) {
      if (ensemble.nodes[position].test != Test::Leaf) continue;
      ++leaves;
      for (const Weight& weight : ensemble.weights_of(ensemble.nodes[position])) {
        Seen& seen = seen_by_target[weight.target];
        if (std::exchange(seen.last_leaf, position) != position) ++seen.leaves;
      }
    }
    // With one target, a leaf without a weight counts as 0.
    if (ensemble.target_count == 1) seen_by_target[0].leaves = leaves;
    for (const auto& [target, seen] : seen_by_target) {
      result[target].trees.push_back(&tree);
      result[target].always_has_weight |= seen.leaves == leaves;
    }
  }
  return result;
}

class RowTotals {
 public:
  RowTotals(const Ensemble& ensemble, TreeBuilder builder, ir::Pool& pool)
      : ensemble_(ensemble), builder_(std::move(builder)), pool_(pool) {}

  Total total(std::int64_t target, const Contributors& contributors, Aggregate aggregate, bool keep_doubles) {
    if (contributors.trees.empty()) return {pool_.number(0), pool_.number(0)};
    const auto weight = [&](const TreeNode& leaf) { return weight_of(leaf, target, aggregate); };
    Total result{.has_weight = pool_.number(1)};
    if (!contributors.always_has_weight) {
      const auto is_weighted = [&](const TreeNode& leaf) { return weight(leaf) ? 1.0 : 0.0; };
      result.has_weight = greater(sum_of_trees(pool_, build_all(contributors, is_weighted)), 0);
    }

    if (aggregate == Aggregate::Min || aggregate == Aggregate::Max) {
      const bool is_min = aggregate == Aggregate::Min;
      const double neutral = ensemble_.target_count == 1 ? 0 : (is_min ? kInfinity : -kInfinity);
      const auto value = [&](const TreeNode& leaf) { return weight(leaf).value_or(neutral); };
      const auto op = is_min ? ir::BinaryOp::Min : ir::BinaryOp::Max;
      std::vector<Expr> trees = build_all(contributors, value);
      for (Expr& tree : trees) tree = sum_of_trees(pool_, {&tree, 1});
      result.value = choose(result.has_weight, balanced(op, trees), 0);
      return result;
    }

    // Vespa rounds the leaves of a forest to float, so a second tree holds what that loses of a double.
    const auto head = [&](const TreeNode& leaf) { return float_head(weight(leaf).value_or(0)); };
    const auto tail = [&](const TreeNode& leaf) { return float_tail(weight(leaf).value_or(0)); };
    std::vector<Expr> terms = build_all(contributors, head);
    if (keep_doubles) terms.append_range(build_all(contributors, tail));
    result.value = sum_of_trees(pool_, terms);
    if (aggregate == Aggregate::Average)
      result.value = result.value / static_cast<double>(ensemble_.trees.size());
    return result;
  }

 private:
  static double float_head(double weight) {
    const auto head = static_cast<float>(weight);
    if (std::isinf(head) && std::isfinite(weight)) {
      unsupported("a leaf has the weight {}, but Vespa holds leaves as floats; scale the targets down",
                  weight);
    }
    return head;
  }

  static double float_tail(double weight) {
    return std::isfinite(weight) ? static_cast<float>(weight - float_head(weight)) : 0;
  }

  std::optional<double> weight_of(const TreeNode& leaf, std::int64_t target, Aggregate aggregate) const {
    std::optional<double> result;
    for (const Weight& weight : ensemble_.weights_of(leaf)) {
      if (weight.target != target) continue;
      if (!result) {
        result = weight.value;
      } else if (aggregate == Aggregate::Min) {
        result = std::min(*result, weight.value);
      } else if (aggregate == Aggregate::Max) {
        result = std::max(*result, weight.value);
      } else {
        *result += weight.value;
      }
    }
    return result;
  }

  std::vector<Expr> build_all(const Contributors& contributors, const LeafValue& leaf_value) {
    std::vector<Expr> trees;
    trees.reserve(contributors.trees.size());
    for (const Tree* tree : contributors.trees) trees.push_back(builder_.build(*tree, leaf_value));
    return trees;
  }

  const Ensemble& ensemble_;
  TreeBuilder builder_;
  ir::Pool& pool_;
};

}  // namespace

std::vector<Total> tree_totals(const Ensemble& ensemble, const Value& rows, Aggregate aggregate,
                               ElementType result_type) {
  check(ensemble.target_count > 0, "expected at least one target or class, but found {}",
        ensemble.target_count);
  check_tree_size(ensemble.target_count);
  check_tree_size(cell_count({rows.size(0), ensemble.target_count + std::ssize(ensemble.weights)}));
  const std::vector<Contributors> contributors = contributors_by_target(ensemble);
  std::int64_t leaves = 0;
  std::vector<Total> totals;
  for (std::int64_t row = 0; row < rows.size(0); ++row) {
    RowTotals row_totals(ensemble, {ensemble, rows, row, leaves}, rows.builder().pool());
    for (std::int64_t target = 0; target < ensemble.target_count; ++target) {
      totals.push_back(
          row_totals.total(target, contributors[target], aggregate, result_type == ElementType::Double));
    }
  }
  return totals;
}

}  // namespace onnx2expr::ops
