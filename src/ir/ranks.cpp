#include "ir/ranks.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ir/build.hpp"
#include "ir/forest.hpp"

namespace onnx2expr::ir {
namespace {

Expr bisection(Expr source, std::span<const double> cuts, std::span<const double> steps) {
  if (cuts.empty()) return source.pool().number(steps.front());
  const std::size_t middle = cuts.size() / 2;
  const Expr below = bisection(source, cuts.first(middle), steps.first(middle + 1));
  const Expr above = bisection(source, cuts.subspan(middle + 1), steps.subspan(middle + 1));
  return branch({.feature = source, .threshold = cuts[middle]}, below, above);
}

}  // namespace

// Being one tree and no forest, it keeps its doubles in every engine.
Expr step_for(const Ranking& ranking, std::span<const double> steps) {
  const Expr tree = bisection(ranking.source, ranking.cuts, steps);
  return sum_of_trees(tree.pool(), {&tree, 1});
}

Expr rank_of(const Ranking& ranking) {
  std::vector<double> ranks(ranking.cuts.size() + 1);
  std::ranges::iota(ranks, 0);
  const Expr nan = ranking.source.pool().number(std::numeric_limits<double>::quiet_NaN());
  return if_else(unary(UnaryOp::IsNan, ranking.source), nan, step_for(ranking, ranks));
}

std::optional<Ranking> as_ranking(Expr rank) {
  if (!rank.is(Kind::If) || !rank[0].is(UnaryOp::IsNan) || !rank[2].is(Kind::Forest)) return std::nullopt;
  Ranking ranking{.source = rank[0][0]};
  for (const Expr node : branch_nodes(forest_of(rank[2]).trees))
    ranking.cuts.push_back(as_split(node[0])->threshold);
  std::ranges::sort(ranking.cuts);
  return rank_of(ranking) == rank ? std::optional(ranking) : std::nullopt;
}

}  // namespace onnx2expr::ir
