#include "onnx/partition/proposals.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

namespace onnx2expr::partition {
namespace {

/// Work of the query's is worth a file of its own only if it gains this share.
constexpr double kLeastQueryGain = 0.25;

class Proposer {
 public:
  Proposer(const Survey& survey, std::span<const double> expression_costs, const Wrapper& wrapper)
      : survey_(survey),
        expression_costs_(expression_costs),
        wrapper_(wrapper),
        call_(wrapper.call_cost(2, 0, 0)) {
    for (const auto [position, node] : std::views::enumerate(survey.nodes())) {
      if (node.is_ranked)
        (node.when == ir::When::Query && wrapper.hits > 1 ? for_query_ : for_document_).push_back(position);
    }
  }

  std::vector<NodeSet> run() const {
    const NodeSet none(survey_.nodes().size());
    if (expression_costs_.empty()) return {with(with(none, for_query_), for_document_)};
    double query_cost = 0;
    for (const std::size_t node : for_query_) query_cost += expression_costs_[node];
    const NodeSet start = gain(for_query_) > kLeastQueryGain * query_cost ? with(none, for_query_) : none;

    std::vector<NodeSet> sets;
    for (const Positions nodes : {Positions(), Positions(for_document_), best_stretch()}) {
      NodeSet set = with(start, nodes);
      if (set != none && (nodes.empty() || gain(nodes) > 0) && !std::ranges::contains(sets, set))
        sets.push_back(std::move(set));
    }
    return sets;
  }

 private:
  using Positions = std::span<const std::size_t>;

  /// A node that reads strings, say, must stay with the expressions that can.
  bool may_move(std::size_t position) const {
    const Survey::Node& node = survey_.nodes()[position];
    const auto is_within_reach = [](const Survey::Value* read) {
      const bool has_rows = read->lowered != nullptr && variable_axis(read->output().shape) >= 0;
      return read->element_type != ElementType::String && !has_rows;
    };
    return node.obstacle.empty() && std::ranges::all_of(node.reads, is_within_reach);
  }

  NodeSet with(NodeSet set, Positions nodes) const {
    for (const std::size_t node : nodes) set[node] = may_move(node);
    return set;
  }

  double gain(std::size_t node) const {
    return may_move(node) ? expression_costs_[node] - survey_.nodes()[node].nanoseconds : 0;
  }

  double gain(Positions nodes) const {
    double total = -call_;
    for (const std::size_t node : nodes) total += gain(node);
    return total;
  }

  /// Before each of the document's nodes, and after the last: what it costs to hand over the values that are
  /// alive.
  std::vector<double> crossing_costs() const {
    struct Life {
      std::size_t first = 0;
      std::size_t last = 0;
    };
    std::unordered_map<const Survey::Value*, Life> lives;
    std::vector<const Survey::Value*> order;
    const auto read_at = [&](const Survey::Value* value, std::size_t step) {
      const auto producer =
          value->producer ? std::ranges::lower_bound(for_document_, *value->producer) : for_document_.end();
      // What comes from outside is handed over only if the stretch reads it.
      if (producer == for_document_.end() || *producer != value->producer) return;
      if (!lives.contains(value)) order.push_back(value);
      lives[value] = {static_cast<std::size_t>(producer - for_document_.begin()) + 1, step};
    };
    for (std::size_t step = 0; step < for_document_.size(); ++step) {
      for (const Survey::Value* read : survey_.nodes()[for_document_[step]].reads) read_at(read, step);
    }
    for (const Survey::Value* value : survey_.ranked_values()) read_at(value, for_document_.size());

    std::vector<double> costs(for_document_.size() + 2);
    for (const Survey::Value* value : order) {
      const double cells = value->is_portable ? static_cast<double>(cell_count(value->output().shape)) : 0;
      const double cost = value->is_portable ? wrapper_.call_cost(3, cells, 0) - call_ : call_;
      costs[lives[value].first] += cost;
      costs[lives[value].last + 1] -= cost;
    }
    std::partial_sum(costs.begin(), costs.end(), costs.begin());
    return costs;
  }

  /// Nodes that follow each other in the graph's order have no other node between them, so one call runs
  /// them.
  Positions best_stretch() const {
    const std::vector<double> crossings = crossing_costs();
    Positions best;
    double best_gain = 0;
    std::size_t first = 0;
    double open = -crossings[0];
    for (std::size_t step = 0; step < for_document_.size(); ++step) {
      if (open <= -crossings[step]) {
        first = step;
        open = -crossings[step];
      }
      open += may_move(for_document_[step]) ? gain(for_document_[step]) : -call_;
      if (open - crossings[step + 1] <= best_gain) continue;
      best_gain = open - crossings[step + 1];
      best = Positions(for_document_).subspan(first, step + 1 - first);
    }
    return best;
  }

  const Survey& survey_;
  std::span<const double> expression_costs_;
  const Wrapper& wrapper_;
  /// The least that a call costs.
  double call_;
  std::vector<std::size_t> for_query_;
  std::vector<std::size_t> for_document_;
};

}  // namespace

std::vector<NodeSet> proposals(const Survey& survey, std::span<const double> expression_costs,
                               const Wrapper& wrapper) {
  return Proposer(survey, expression_costs, wrapper).run();
}

}  // namespace onnx2expr::partition
