#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "ir/build.hpp"
#include "ir/categories.hpp"
#include "opt/forests/rewrites.hpp"

// A set is a few runs in an order of the categories, and so a few thresholds on a feature that gives each
// category its place. Each further run repeats one of the node's branches. While those are small, that is
// cheaper than a feature for the set alone.
namespace onnx2expr::opt {
namespace {

/// A place costs a comparison for each category, and each set is tried in each order.
constexpr std::size_t kMostCategories = 128;
constexpr std::size_t kMostOrders = 512;
/// Repeating must not make a tree too large or too deep.
constexpr std::int64_t kMostLeaves = 1024;

/// By category. The first two are any unknown value, and NaN.
using Members = std::vector<bool>;
constexpr std::size_t kUnknown = 0;
constexpr std::size_t kMissing = 1;

/// Groups of categories, which no set so far tells apart within a group.
using Order = std::vector<std::vector<std::size_t>>;

struct Branches {
  std::int64_t inside = 1;
  std::int64_t outside = 1;
};

/// The order with each group split by the set, so that the set has the fewest runs.
Order refined(const Order& order, const Members& members, bool starts_inside) {
  Order result;
  bool is_inside = starts_inside;
  for (const std::vector<std::size_t>& group : order) {
    std::vector<std::size_t> same;
    std::vector<std::size_t> other;
    for (const std::size_t category : group)
      (members[category] == is_inside ? same : other).push_back(category);
    if (!same.empty()) result.push_back(std::move(same));
    if (other.empty()) continue;
    result.push_back(std::move(other));
    is_inside = !is_inside;
  }
  return result;
}

struct Run {
  std::size_t first_place = 0;
  bool is_inside = false;
};

/// Nothing if the set splits a group.
std::optional<std::vector<Run>> runs_of(const Order& order, const Members& members) {
  std::vector<Run> runs;
  for (std::size_t place = 0; place < order.size(); ++place) {
    const bool is_inside = members[order[place].front()];
    if (std::ranges::any_of(order[place], [&](std::size_t other) { return members[other] != is_inside; }))
      return {};
    if (runs.empty() || runs.back().is_inside != is_inside) runs.push_back({place, is_inside});
  }
  return runs;
}

double repeated_leaves(const std::vector<Run>& runs, Branches leaves) {
  std::int64_t total = -leaves.inside - leaves.outside;
  for (const Run& run : runs) total += run.is_inside ? leaves.inside : leaves.outside;
  return static_cast<double>(total);
}

/// The categorical splits on one value.
class Categories {
 public:
  /// A repeated leaf adds a node that is seldom reached, but also makes the words of a scan wider.
  Categories(Expr source, const ScanCosts& costs)
      : source_(source), leaves_worth_a_feature_(costs.derived_feature / costs.reached_node) {}

  void add(const ir::CategorySet& set, Branches leaves) {
    for (const Expr member : set.members) {
      if (positions_.emplace(member.number(), values_.size()).second) values_.push_back(member);
    }
    uses_.emplace_back(set, leaves);
  }

  /// Serves the splits with the largest branches first, since they can least afford to repeat them.
  void choose_orders() {
    if (values_.size() > kMostCategories || uses_.size() < 2) return;
    std::ranges::stable_sort(uses_, std::greater(),
                             [](const auto& use) { return use.second.inside + use.second.outside; });
    for (const auto& [set, leaves] : uses_) serve(members_of(set), leaves);
    places_.resize(orders_.size());
  }

  /// Empty if the set's own indicator is cheaper.
  Expr branch(const ir::CategorySet& set, Expr inside, Expr outside, Branches leaves) {
    // A branch that has grown too deep to be a tree has no count.
    if (leaves.inside == 0 || leaves.outside == 0) return {};
    const Members members = members_of(set);
    double least = 2 * leaves_worth_a_feature_;
    std::vector<Run> best;
    std::size_t best_order = 0;
    for (std::size_t i = 0; i < orders_.size() && least > 0; ++i) {
      const auto runs = runs_of(orders_[i], members);
      if (!runs || repeated_leaves(*runs, leaves) >= least) continue;
      least = repeated_leaves(*runs, leaves);
      best = *runs;
      best_order = i;
    }
    if (best.empty() || (least > 0 && leaves.inside + leaves.outside > kMostLeaves)) return {};
    if (!places_[best_order].feature) places_[best_order] = place_in(orders_[best_order]);
    return select_run(places_[best_order], best, inside, outside);
  }

 private:
  Members members_of(const ir::CategorySet& set) const {
    Members members(values_.size());
    members[kMissing] = set.has_nan;
    for (const Expr member : set.members) members[positions_.at(member.number())] = true;
    return members;
  }

  void serve(const Members& members, Branches leaves) {
    double least = leaves_worth_a_feature_;
    Order* best = nullptr;
    Order replacement;
    for (Order& order : orders_) {
      for (const bool starts_inside : {false, true}) {
        Order candidate = refined(order, members, starts_inside);
        const double cost = repeated_leaves(*runs_of(candidate, members), leaves);
        if (cost >= least) continue;
        least = cost;
        best = &order;
        replacement = std::move(candidate);
      }
    }
    if (best != nullptr) {
      *best = std::move(replacement);
    } else if (orders_.size() < kMostOrders) {
      std::vector<std::size_t> all(values_.size());
      std::iota(all.begin(), all.end(), 0);
      orders_.push_back(refined({all}, members, false));
    }
  }

  /// Counted from the place of unknown values, with no branch for the processor to mispredict.
  struct Place {
    Expr feature;
    double first = 0;
  };

  Place place_in(const Order& order) const {
    const auto has_unknown = [](const auto& group) { return std::ranges::contains(group, kUnknown); };
    const auto first = -static_cast<double>(std::ranges::find_if(order, has_unknown) - order.begin());
    std::vector<Expr> terms;
    for (std::size_t i = 0; i < order.size(); ++i) {
      const double place = first + static_cast<double>(i);
      for (const std::size_t category : place == 0 ? std::vector<std::size_t>() : order[i]) {
        const Expr is_it = category == kMissing ? unary(ir::UnaryOp::IsNan, source_)
                                                : binary(ir::BinaryOp::Equal, source_, values_[category]);
        terms.push_back(place == 1 ? is_it : is_it * place);
      }
    }
    return {balanced(ir::BinaryOp::Add, terms), first};
  }

  static Expr select_run(const Place& place, std::span<const Run> runs, Expr inside, Expr outside) {
    if (runs.size() == 1) return runs[0].is_inside ? inside : outside;
    const std::size_t half = runs.size() / 2;
    const Expr below = select_run(place, runs.first(half), inside, outside);
    const Expr above = select_run(place, runs.subspan(half), inside, outside);
    return ir::branch({place.feature, place.first + static_cast<double>(runs[half].first_place)}, below,
                      above);
  }

  Expr source_;
  double leaves_worth_a_feature_;
  std::vector<Expr> values_{Expr(), Expr()};
  std::map<double, std::size_t> positions_;
  std::vector<std::pair<ir::CategorySet, Branches>> uses_;
  std::vector<Order> orders_;
  std::vector<Place> places_;
};

}  // namespace

std::optional<ir::CategorySet> set_of(Expr node) {
  const ir::Split split = *ir::as_split(node[0]);
  return split.threshold > 0 && split.threshold <= 1 ? as_category_set(split.feature) : std::nullopt;
}

Trees order_categories(const Trees& trees, const ScanCosts& costs) {
  ir::ForestRecognizer recognizer;
  const auto sizes = [&](Expr inside, Expr outside) {
    return Branches{recognizer.leaf_count(inside), recognizer.leaf_count(outside)};
  };
  std::unordered_map<Expr, Categories> by_source;
  for (const Expr node : ir::branch_nodes(trees)) {
    if (const auto set = set_of(node)) {
      by_source.try_emplace(set->source, set->source, costs).first->second.add(*set, sizes(node[2], node[1]));
    }
  }
  if (by_source.empty()) return trees;
  for (auto& [source, categories] : by_source) categories.choose_orders();

  return ir::rebuild_trees(trees, [&](Expr node, Expr outside, Expr inside) {
    const auto set = set_of(node);
    const Expr result =
        set ? by_source.at(set->source).branch(*set, inside, outside, sizes(inside, outside)) : Expr();
    return result ? result : with_operands(node, std::array{node[0], outside, inside});
  });
}

}  // namespace onnx2expr::opt
