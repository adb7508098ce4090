#include <algorithm>

#include "ir/build.hpp"
#include "opt/forests/rewrites.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::int64_t kWordLeaves = 64;

/// A piece keeps a run of a tree's leaves, and has a leaf of 0 for each subtree that it leaves out.
struct Run {
  std::int64_t first = 0;
  std::int64_t end = 0;

  Run after(std::int64_t leaves) const { return {first - leaves, end - leaves}; }
  bool misses(std::int64_t leaves) const { return end <= 0 || first >= leaves; }
  bool covers(std::int64_t leaves) const { return first <= 0 && end >= leaves; }
};

/// The recursion is no deeper than `kMaxTreeDepth`.
class Cutter {
 public:
  /// Just the tree itself if it is small, or too deep for its paths to fit a word.
  Trees cut(Expr tree) {
    const std::int64_t leaves = recognizer_.leaf_count(tree);
    if (leaves <= kWordLeaves) return {tree};
    Trees pieces;
    for (Run run; run.end < leaves;) {
      run = best_run(tree, run.end, leaves);
      if (run.end == run.first) return {tree};
      pieces.push_back(piece(tree, run));
    }
    return pieces;
  }

 private:
  /// Of the runs that fit, the one that spends the least on paths for the leaves that it keeps.
  Run best_run(Expr tree, std::int64_t first, std::int64_t leaves) {
    constexpr double kLeavesWorthOneTree = 8;
    Run best{first, first};
    double best_share = 0;
    for (Run run{first, first + 1}; run.end <= std::min(first + kWordLeaves, leaves); ++run.end) {
      const std::int64_t size = piece_size(tree, run);
      const double share =
          static_cast<double>(run.end - first) / (static_cast<double>(size) + kLeavesWorthOneTree);
      if (size > kWordLeaves || (share <= best_share && run.end < leaves)) continue;
      best = run;
      best_share = share;
    }
    return best;
  }

  std::int64_t piece_size(Expr node, Run run) {
    const std::int64_t leaves = recognizer_.leaf_count(node);
    if (run.misses(leaves)) return 1;
    if (run.covers(leaves)) return leaves;
    return piece_size(node[1], run) + piece_size(node[2], run.after(recognizer_.leaf_count(node[1])));
  }

  Expr piece(Expr node, Run run) {
    const std::int64_t leaves = recognizer_.leaf_count(node);
    if (run.misses(leaves)) return node.pool().number(0);
    if (run.covers(leaves)) return node;
    const Expr below = piece(node[1], run);
    const Expr above = piece(node[2], run.after(recognizer_.leaf_count(node[1])));
    return ir::branch(*ir::as_split(node[0]), below, above);
  }

  ir::ForestRecognizer recognizer_;
};

}  // namespace

Trees cut_trees(const Trees& trees) {
  Cutter cutter;
  Trees pieces;
  for (const Expr tree : trees) pieces.append_range(cutter.cut(tree));
  return pieces;
}

}  // namespace onnx2expr::opt
