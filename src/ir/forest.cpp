#include "ir/forest.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/build.hpp"
#include "ir/rounding.hpp"

namespace onnx2expr::ir {
namespace {

/// A Forest node has the id of its root as its number.
using ForestsByRoot = std::unordered_map<std::uint32_t, Forest>;

/// The two operands that decide whether the node is a tree or a forest; none if it can be neither.
std::span<const Expr> parts_of(Expr node) {
  const bool may_be = (node.is(Kind::If) || node.is(BinaryOp::Add)) && node.is_scalar();
  return may_be ? node.operands().last(2) : std::span<const Expr>();
}

/// The node's entry in a table by id. Pages are made on demand, so that a few nodes of a large pool cost
/// little.
template <class Entry>
Entry& entry_of(Expr node, std::vector<std::unique_ptr<std::array<Entry, kIdsInPage>>>& pages) {
  const std::size_t page = node.id() / kIdsInPage;
  if (page >= pages.size()) pages.resize(page + 1);
  if (!pages[page]) pages[page] = std::make_unique<std::array<Entry, kIdsInPage>>();
  return (*pages[page])[node.id() % kIdsInPage];
}

/// True the first time for each node.
class FirstVisit {
 public:
  bool operator()(Expr node) { return !std::exchange(entry_of(node, seen_), true); }

 private:
  std::vector<std::unique_ptr<std::array<bool, kIdsInPage>>> seen_;
};

}  // namespace

std::optional<Split> as_split(Expr condition) {
  const bool negated = condition.is(UnaryOp::Not);
  const Expr comparison = negated ? condition[0] : condition;
  if (!comparison.is(negated ? BinaryOp::GreaterEqual : BinaryOp::Less)) return std::nullopt;
  const Expr feature = comparison[0];
  const Expr threshold = comparison[1];
  if (!feature.is_scalar() || !feature.is_closed()) return std::nullopt;
  if (!threshold.is(Kind::Number) || std::isnan(threshold.number())) return std::nullopt;
  return Split{.feature = feature, .threshold = threshold.number(), .nan_is_less = negated};
}

Expr condition_of(const Split& split) {
  if (!split.nan_is_less) return binary(BinaryOp::Less, split.feature, split.threshold);
  return unary(UnaryOp::Not, binary(BinaryOp::GreaterEqual, split.feature, split.threshold));
}

Expr branch(const Split& split, Expr below, Expr above) {
  return below == above ? below : if_else(condition_of(split), below, above);
}

bool ForestRecognizer::is_tree(Expr node) { return answer(node).role == Role::Tree; }
bool ForestRecognizer::is_forest(Expr node) { return answer(node).role == Role::Forest; }
std::int64_t ForestRecognizer::leaf_count(Expr node) { return answer(node).leaves; }

ForestRecognizer::Answer ForestRecognizer::answer(Expr node) {
  const auto known = [&](Expr part) -> Answer& { return entry_of(part, answers_); };
  if (known(node).role != Role::Unknown) return known(node);

  std::vector<Expr> pending{node};
  while (!pending.empty()) {
    const Expr next = pending.back();
    const std::span<const Expr> parts = parts_of(next);
    for (const Expr part : parts) {
      if (known(part).role == Role::Unknown) pending.push_back(part);
    }
    if (pending.back() != next) continue;
    pending.pop_back();
    if (!parts.empty()) {
      known(next) = combine(next, known(parts[0]), known(parts[1]));
    } else {
      known(next) =
          next.is(Kind::Number) ? Answer{.leaves = 1, .role = Role::Leaf} : Answer{.role = Role::Other};
    }
  }
  return known(node);
}

ForestRecognizer::Answer ForestRecognizer::combine(Expr node, Answer left, Answer right) {
  const auto both_are = [&](Role first, Role second) {
    return (left.role == first || left.role == second) && (right.role == first || right.role == second);
  };
  const std::int32_t leaves = left.leaves + right.leaves;
  if (leaves > kMaxForestLeaves) return {.role = Role::Other};
  if (node.is(Kind::If)) {
    const auto depth = static_cast<std::uint16_t>(std::max(left.depth, right.depth) + 1);
    if (both_are(Role::Leaf, Role::Tree) && depth <= kMaxTreeDepth && as_split(node[0])) {
      return {.leaves = leaves, .depth = depth, .role = Role::Tree};
    }
  } else if (both_are(Role::Tree, Role::Forest)) {
    return {.leaves = leaves, .role = Role::Forest};
  }
  return {.role = Role::Other};
}

Forest ForestRecognizer::describe(Expr root) {
  Forest forest;
  forest.root = root;
  std::vector<Expr> pending{root};
  while (!pending.empty()) {
    const Expr next = pending.back();
    pending.pop_back();
    if (next.is(BinaryOp::Add)) {
      pending.push_back(next[1]);
      pending.push_back(next[0]);
    } else {
      forest.trees.push_back(next);
      forest.leaf_count += leaf_count(next);
      forest.depth = std::max<int>(forest.depth, answer(next).depth);
    }
  }

  std::unordered_set<Expr> features;
  for (const Expr node : branch_nodes(forest.trees)) {
    const Split split = *as_split(node[0]);
    if (features.insert(split.feature).second) forest.features.push_back(split.feature);
    forest.has_float_numbers &= is_float(split.threshold);
    for (const Expr branch : node.operands().subspan(1)) {
      if (branch.is(Kind::Number)) forest.has_float_numbers &= is_float(branch.number());
    }
  }
  return forest;
}

const Forest& forest_of(Expr node) {
  return node.pool().memo<ForestsByRoot>().at(static_cast<std::uint32_t>(node.number()));
}

std::vector<Expr> trees_over(const Forest& forest, std::span<const Expr> features) {
  if (std::ranges::equal(forest.features, features)) return forest.trees;
  std::unordered_map<Expr, Expr> new_feature;
  for (std::size_t i = 0; i < features.size(); ++i) new_feature[forest.features[i]] = features[i];
  const auto with_new_feature = [&](Expr node, Expr below, Expr above) {
    Split split = *as_split(node[0]);
    split.feature = new_feature.at(split.feature);
    return branch(split, below, above);
  };
  return rebuild_trees(forest.trees, with_new_feature);
}

std::vector<Expr> rebuild_trees(std::span<const Expr> trees, const BranchRewrite& rewrite) {
  if (trees.empty()) return {};
  std::vector<Expr> replacements(trees.front().pool().size());
  const auto replaced = [&](Expr node) { return node.is(Kind::Number) ? node : replacements[node.id()]; };
  for (const Expr node : branch_nodes(trees)) {
    replacements[node.id()] = rewrite(node, replaced(node[1]), replaced(node[2]));
  }
  std::vector<Expr> results;
  results.reserve(trees.size());
  for (const Expr tree : trees) results.push_back(replaced(tree));
  return results;
}

Expr sum_of_trees(Pool& pool, std::span<const Expr> terms) {
  ForestRecognizer recognizer;
  std::vector<Expr> trees;
  std::vector<Expr> parts;
  double constant = 0;
  for (const Expr term : terms) {
    if (term.is(Kind::Number)) {
      constant += term.number();
    } else {
      (recognizer.is_tree(term) ? trees : parts).push_back(term);
    }
  }
  if (!trees.empty()) {
    const Expr root = balanced(BinaryOp::Add, trees);
    const Forest& forest =
        pool.memo<ForestsByRoot>().emplace(root.id(), recognizer.describe(root)).first->second;
    parts.push_back(pool.make(Kind::Forest, 0, {}, forest.features, {}, root.id()));
  }
  if (parts.empty()) return pool.number(constant);
  const Expr sum = balanced(BinaryOp::Add, parts);
  return constant == 0 ? sum : sum + constant;
}

std::vector<Expr> branch_nodes(std::span<const Expr> trees) {
  std::vector<Expr> nodes;
  FirstVisit first_visit;
  std::vector<Expr> path;
  const auto enter = [&](Expr node) {
    const bool is_new = node.is(Kind::If) && first_visit(node);
    if (is_new) path.push_back(node);
    return is_new;
  };
  for (const Expr tree : trees) {
    enter(tree);
    while (!path.empty()) {
      const Expr node = path.back();
      if (enter(node[1]) || enter(node[2])) continue;
      nodes.push_back(node);
      path.pop_back();
    }
  }
  return nodes;
}

}  // namespace onnx2expr::ir
