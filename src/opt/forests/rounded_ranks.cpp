#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "ir/build.hpp"
#include "ir/ranks.hpp"
#include "ir/rounding.hpp"
#include "opt/forests/rewrites.hpp"

// Rounding keeps the order of a value and a cut, unless both round to the same float. One hash lookup finds
// those few values, and only they need the bisection, whose branches the processor cannot predict.
namespace onnx2expr::opt {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();
/// Vespa's hash of a double is its low bits, which are 0 in every float. A product with this fills them.
constexpr double kScrambler = 0.7390851332151607;

struct Rounded {
  Expr feature;
  /// By rank: the least that the feature is for a value of that rank.
  std::vector<double> thresholds;
};

std::optional<Rounded> rounded(Expr rank) {
  const std::optional<ir::Ranking> ranking = ir::as_ranking(rank);
  if (!ranking) return std::nullopt;
  std::vector<double> steps{std::nextafter(static_cast<float>(ranking->cuts.front()), kLowest)};
  std::vector<Expr> doubtful;
  for (const double cut : ranking->cuts) {
    const auto nearest = static_cast<float>(cut);
    // A hash tells 0 from -0.
    if (!std::isnormal(nearest) || nearest == steps.back()) return std::nullopt;
    doubtful.push_back(rank.pool().number(steps.emplace_back(nearest) * kScrambler));
  }
  const Expr value = ir::round_to_float(ranking->source);
  const Expr feature = ir::if_else(in(value * kScrambler, doubtful), ir::step_for(*ranking, steps), value);
  steps.front() = kLowest;
  return Rounded{feature, std::move(steps)};
}

}  // namespace

Trees round_ranks(const Trees& trees) {
  std::unordered_map<Expr, std::optional<Rounded>> by_rank;
  return ir::rebuild_trees(trees, [&](Expr node, Expr below, Expr above) {
    const ir::Split split = *ir::as_split(node[0]);
    const auto [entry, is_new] = by_rank.try_emplace(split.feature);
    if (is_new) entry->second = rounded(split.feature);
    const std::optional<Rounded>& found = entry->second;
    const double rank = std::max(std::ceil(split.threshold), 0.0);
    if (!found || rank >= static_cast<double>(found->thresholds.size()))
      return with_operands(node, std::array{node[0], below, above});
    const double threshold = found->thresholds[static_cast<std::size_t>(rank)];
    return ir::branch({found->feature, threshold, split.nan_is_less}, below, above);
  });
}

}  // namespace onnx2expr::opt
