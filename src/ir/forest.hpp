#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/expr.hpp"

/// Trees and forests in the one form that all of Vespa's tree engines take, FastForest included.
/// A tree is nested `if`s over splits, with numbers as leaves. A forest is trees joined by `+`.
/// A Forest node holds them apart from its operands, so that no walk has to go through them.
namespace onnx2expr::ir {

/// A few shared nodes can stand for more text than any model has.
inline constexpr int kMaxForestLeaves = 1 << 24;
/// Keeps the text of a tree well within the nesting that Vespa's parsers survive.
inline constexpr int kMaxTreeDepth = 200;

/// `feature < threshold`, or `!(feature >= threshold)` where a NaN takes the first branch.
struct Split {
  /// Any closed scalar. Vespa wants a name here, so all but a Feature needs a function of its own.
  Expr feature;
  double threshold = 0;
  bool nan_is_less = false;
};

std::optional<Split> as_split(Expr condition);
Expr condition_of(const Split& split);
/// The tree node; or just the branch, if both are the same.
Expr branch(const Split& split, Expr below, Expr above);

struct Forest {
  Expr root;
  /// From left to right. Equal trees, subtrees and conditions are one node, but are written out each time.
  std::vector<Expr> trees;
  /// Each once, in the order of first use.
  std::vector<Expr> features;
  /// Thresholds and leaves are floats. FastForest and the tree VM round any others.
  bool has_float_numbers = true;
  /// As written out.
  std::int64_t leaf_count = 0;
  /// Of the deepest tree.
  int depth = 0;

  /// FastForest's time grows with the leaves, and that of Vespa's other engines only with the depth.
  bool suits_fast_forest() const { return leaf_count <= 400 * std::ssize(trees); }
};

inline constexpr std::size_t kIdsInPage = 4096;

/// Tells trees and forests from other nodes, and remembers each answer. For the nodes of one pool.
class ForestRecognizer {
 public:
  bool is_tree(Expr node);
  bool is_forest(Expr node);
  /// Of a leaf, a tree or a forest, as written out; 0 for any other node.
  std::int64_t leaf_count(Expr node);
  /// `root` is a tree or a forest.
  Forest describe(Expr root);

 private:
  enum class Role : std::uint8_t { Unknown, Other, Leaf, Tree, Forest };
  struct Answer {
    std::int32_t leaves = 0;
    std::uint16_t depth = 0;
    Role role = Role::Unknown;
  };

  Answer answer(Expr node);
  static Answer combine(Expr node, Answer left, Answer right);

  std::vector<std::unique_ptr<std::array<Answer, kIdsInPage>>> answers_;
};

/// Adds up scalars. The trees among them become one Forest node.
Expr sum_of_trees(Pool& pool, std::span<const Expr> terms);

/// The trees of a Forest node. Its operands stand for their features, and may be other expressions by now.
const Forest& forest_of(Expr node);
/// The same trees over these features.
std::vector<Expr> trees_over(const Forest& forest, std::span<const Expr> features);

/// The trees with each branch node replaced, from the leaves up. `below` and `above` are its new branches.
using BranchRewrite = std::function<Expr(Expr node, Expr below, Expr above)>;
std::vector<Expr> rebuild_trees(std::span<const Expr> trees, const BranchRewrite& rewrite);

/// The nodes of the trees, each once and after its branches. Leaves are left out.
std::vector<Expr> branch_nodes(std::span<const Expr> trees);

}  // namespace onnx2expr::ir
