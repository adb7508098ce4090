#include "api/placement.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "api/estimates.hpp"
#include "api/onnx_outputs.hpp"
#include "api/score_formula.hpp"
#include "api/storing.hpp"
#include "onnx/load/node_labels.hpp"
#include "onnx/ops/ops.hpp"
#include "onnx/partition/proposals.hpp"
#include "opt/optimize.hpp"
#include "package/bindings.hpp"
#include "tensor/fail.hpp"
#include "verify/parts.hpp"

namespace onnx2expr {
namespace {

/// Nanoseconds of a phase for one query. Vespa gives up on a query after half a second, by default.
constexpr double kUsualTimeout = 0.5e9;
constexpr double kAbsurdTime = 10e9;
/// An estimate may be off by this factor.
constexpr double kError = 1.5;
/// Where the estimates are close, expressions are the simpler choice. But if they might lose to onnx(), a
/// part is the safer one. These count in the favour of each.
constexpr double kSimplicity = 1.1;
constexpr double kSafety = 1.15;

bool is_obstacle(const Error& error) {
  return error.kind() == ErrorKind::Unsupported || error.kind() == ErrorKind::Limit;
}

/// One way to run the model.
struct Candidate {
  ir::Program plain;
  ir::Program optimized;
  vespa::Emitted emitted;
  Explanation costs;
  /// Why it has no vectors to retrieve by, if those were asked for.
  std::string obstacle;
};

class Placer {
 public:
  explicit Placer(Compilation& stages)
      : stages_(stages),
        options_(stages.options),
        bound_(package::type_bindings(options_.model, options_.profile, options_.package, find_onnx_output)),
        labels_(load::node_labels(stages.model->graph)),
        hits_(package::hits_of(options_.profile)),
        may_use_onnx_(options_.model.onnx != OnnxUse::Never && !options_.profile.stateless) {}

  RankProfile run(std::vector<std::string>& notes) {
    Candidate best = first_that_works();
    if (!best.obstacle.empty())
      fail(ErrorKind::BadOption, "--retrieve cannot index this model: {}", best.obstacle);
    if (seeks_speed(best)) best = fastest(std::move(best));
    notes = stages_.lowered.notes;
    notes.append_range(best.emitted.profile.notes);
    check_time(best, notes);
    notes.append_range(storer_.value().notes(best.optimized, best.emitted.profile));
    stages_.placed = std::move(best.plain);
    stages_.optimized = std::move(best.optimized);
    stages_.function_values = std::move(best.emitted.values);
    stages_.calls = std::move(best.emitted.calls);
    return std::move(best.emitted.profile);
  }

 private:
  void lower(const graph::Describe& describe) {
    stages_.lowered =
        lower_with_formula(stages_.model->graph, bound_.options, [&](const ModelOptions& plain) {
          return ops::lower_in_detail(*stages_.model, plain, bound_.declared, describe);
        });
    stages_.engine = package::engine_for(options_.profile, options_.package);
    storer_.emplace(stages_.lowered.program, options_, *stages_.engine);
  }

  const partition::Survey& survey() {
    if (!survey_) survey_.emplace(stages_.model->graph, stages_.lowered);
    return *survey_;
  }

  partition::Wrapper wrapper() const { return wrapper_of(*stages_.engine, hits_); }

  Candidate written(ir::Program plain) const {
    Candidate result{.plain = std::move(plain)};
    result.optimized = options_.model.optimize ? opt::optimize(result.plain, *stages_.engine) : result.plain;
    const auto stored = storer_.value().stored(result.plain, result.optimized);
    if (!stored) return {.obstacle = stored.error()};
    result.emitted = options_.package ? package::emit(*stored, options_.profile, *options_.package, labels_)
                                      : package::emit(*stored, options_.profile, labels_);
    const RankProfile& profile = result.emitted.profile;
    // FastForest is on only where it beats walking the trees, as onnx() does; and a large forest is slow to
    // weigh. But with no score, each class has a forest to run.
    if (profile.properties.empty() || profile.score.empty() || !profile.parts.empty())
      result.costs = estimate_profile(profile, result.emitted.values, result.emitted.calls, *stages_.engine);
    return result;
  }

  Candidate with_parts(const partition::NodeSet& chosen) {
    return written(partition::cut(survey(), chosen, wrapper()));
  }

  /// Expressions alone, or else with the fewest parts.
  Candidate first_that_works() {
    try {
      lower({});
      return written(stages_.lowered.program);
    } catch (const Error& error) {
      if (!may_use_onnx_ || !is_obstacle(error)) throw;
      return past(error);
    }
  }

  Candidate past(const Error& obstacle) try {
    if (!storer_) lower(verify::describe);
    const partition::NodeSet chosen = stages_.lowered.opaque_nodes.empty()
                                          ? partition::proposals(survey(), {}, wrapper()).front()
                                          : partition::NodeSet(stages_.model->graph.nodes.size());
    Candidate result = with_parts(chosen);
    verify::require_dry_runs(result.plain);
    return result;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::BadOption) throw;
    if (std::string_view(obstacle.what()).contains(error.what())) throw obstacle;
    fail(obstacle.kind(), "{}\nVespa's onnx() feature is no way out: {}", obstacle.what(), error.what());
  }

  /// Of one hit's time.
  double share_of(const Explanation::Function& function) const {
    return function.nanoseconds / (function.is_per_query ? hits_ : 1);
  }

  /// For each hit, with its share of the query's work.
  double time_of(const Candidate& candidate, double weight_of_calls) const {
    double total = 0;
    for (const Explanation::Function& function : candidate.costs.functions) {
      if (function.is_scored && !function.needs_padding)
        total += share_of(function) * (is_call(function) ? weight_of_calls : 1);
    }
    return total;
  }

  bool is_absurd(const Candidate& candidate) const { return time_of(candidate, 0) * hits_ > kAbsurdTime; }

  bool seeks_speed(const Candidate& first) const {
    if (!may_use_onnx_ || first.costs.functions.empty()) return false;
    return (options_.model.optimize && (options_.model.onnx == OnnxUse::Auto || options_.package)) ||
           is_absurd(first);
  }

  /// A function's time is shared among its nodes as it would be in ONNX Runtime. One that completes no node
  /// is a step toward its first caller.
  std::vector<double> expression_costs(const Explanation& costs, double weight) {
    const std::vector<partition::Survey::Node>& nodes = survey().nodes();
    std::unordered_map<std::string_view, std::size_t> positions;
    for (const auto [position, node] : std::views::enumerate(stages_.model->graph.nodes))
      positions.emplace(node.name, position);
    std::vector<double> result(nodes.size());
    std::vector<double> unclaimed(costs.functions.size());
    for (const auto& [function, time] : std::views::zip(costs.functions, unclaimed)) {
      if (!function.is_scored || function.needs_padding) continue;
      time = share_of(function) * (is_call(function) ? 1 : weight);
      for (const std::size_t called : function.calls) time += std::exchange(unclaimed[called], 0);
      std::vector<std::size_t> own;
      double whole = 0;
      for (const std::string& name : function.nodes) {
        const auto found = positions.find(name);
        if (found != positions.end()) whole += nodes[own.emplace_back(found->second)].nanoseconds + 1;
      }
      for (const std::size_t position : own) {
        const double hits = nodes[position].when == ir::When::Query ? wrapper().hits : 1;
        result[position] += time * hits * (nodes[position].nanoseconds + 1) / whole;
      }
      if (!own.empty()) time = 0;
    }
    return result;
  }

  Candidate fastest(Candidate first) {
    const bool may_lose = time_of(first, 1) * kError > partition::whole_cost(survey(), wrapper());
    const double weight = may_lose ? kSafety : 1 / kSimplicity;
    const auto time = [&](const Candidate& candidate) { return time_of(candidate, 1 / weight); };
    std::vector<Candidate> faster;
    for (const partition::NodeSet& chosen :
         partition::proposals(survey(), expression_costs(first.costs, weight), wrapper())) {
      unless_obstructed([&] {
        if (Candidate other = with_parts(chosen); other.obstacle.empty() && time(other) < time(first))
          faster.push_back(std::move(other));
      });
    }
    std::ranges::stable_sort(faster, {}, time);
    for (Candidate& candidate : faster) {
      bool is_right = false;
      unless_obstructed([&] {
        verify::require_dry_runs(candidate.plain);
        is_right = verify::agree(candidate.optimized, first.optimized, stages_.model->graph);
      });
      if (is_right) return std::move(candidate);
    }
    return first;
  }

  static void unless_obstructed(const std::function<void()>& work) try {
    work();
  } catch (const Error& error) {
    if (!is_obstacle(error)) throw;
  }

  void check_time(const Candidate& best, std::vector<std::string>& notes) {
    const double for_hit = time_of(best, 1);
    const std::string figures =
        options_.profile.stateless
            ? text("a request is estimated to take {}", duration(for_hit))
            : text("the {} phase is estimated to take {} for each document, and {} for {} hits",
                   to_string(options_.profile.phase), duration(for_hit), duration(for_hit * hits_), hits_);
    const std::string_view fewer_hits = options_.profile.phase == Phase::First
                                            ? "rerank fewer hits with --phase second --rerank-count N"
                                            : "rerank fewer hits with --rerank-count N";
    if (is_absurd(best) && options_.limits_time) {
      if (options_.profile.stateless) fail(ErrorKind::Limit, "as expressions, {}", figures);
      fail(ErrorKind::Limit, "as expressions, {}; {}{}", figures,
           may_use_onnx_ ? "" : "let onnx() run it, with -o DIR and without --onnx never, or ", fewer_hits);
    }
    if (for_hit * hits_ > kUsualTimeout && !options_.profile.stateless)
      notes.push_back(text("{}. Vespa's default timeout is 0.5 s; {}", figures, fewer_hits));
    // onnx() reads no mapped tensor.
    const bool had_no_choice = !may_use_onnx_ && !options_.profile.stateless && options_.model.optimize &&
                               std::ranges::none_of(best.plain.results(), &ir::Expr::uses_mapped);
    if (!had_no_choice || best.costs.functions.empty()) return;
    if (const double whole = partition::whole_cost(survey(), wrapper());
        whole * kSafety < best.costs.per_document) {
      notes.push_back(
          text("these expressions are estimated to take {} for each document, and onnx() {}. With -o DIR and "
               "without --onnx never, each part runs where it is faster",
               duration(best.costs.per_document), duration(whole)));
    }
  }

  Compilation& stages_;
  const CompileOptions& options_;
  package::Bindings bound_;
  vespa::NodeLabels labels_;
  int hits_;
  bool may_use_onnx_;
  /// Empty until the model is lowered.
  std::optional<Storer> storer_;
  std::optional<partition::Survey> survey_;
};

}  // namespace

RankProfile place(Compilation& stages, std::vector<std::string>& notes) { return Placer(stages).run(notes); }

}  // namespace onnx2expr
