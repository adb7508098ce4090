#include "vespa/storing/cut.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/storable.hpp"
#include "ir/typical_sizes.hpp"
#include "vespa/boundaries/boundaries.hpp"
#include "vespa/content_node/cost.hpp"
#include "vespa/estimate.hpp"
#include "vespa/storing/guard.hpp"

namespace onnx2expr::vespa {
namespace {

/// A kilobyte for each document must save 60 ns. That also pays for reading it from memory.
constexpr double kNanosecondsForByte = 0.06;
/// An attribute, and the conditional around it.
constexpr double kFetchCost = 20;
/// The index that Vespa builds for each row of a mapped attribute, and the row's label.
constexpr double kRowCost = 6;
constexpr double kBytesOfLabel = 4;
/// Each is tried without.
constexpr std::size_t kMostInputsTried = 16;

double fetch_cost(Expr value) {
  return kFetchCost + (value.type().is_dense() ? 0 : kRowCost * ir::typical_rows(value));
}

class Cutter {
 public:
  Cutter(const ir::Program& program, const Engine& engine) : program_(program), engine_(engine) {
    for (const ir::Call& call : program.calls) {
      for (const ir::Call::Port& result : call.results) calls_[result.value] = &call;
    }
    for (const ir::Function& feature : program.match_features) roots_.push_back(feature.value);
    for (const ir::Output& output : program.outputs) roots_.push_back(program.score ? Expr() : output.value);
    roots_.push_back(program.score);
    std::erase(roots_, Expr());
    order_ = schedule(program.results());
    std::erase_if(order_, [](Expr value) { return !value.uses_document(); });
    for (const Expr value : order_) costs_[value] = own_cost(value);
    for (const Expr value : reached(roots_, {})) {
      for (const Expr input : inputs(value)) ++users_[input];
    }
  }

  Cut cut_for(std::span<const Expr> features) const {
    const std::unordered_set<Expr> worth = worth_storing(features);
    Cut cut;
    for (const Expr value : reached(roots_, worth)) {
      if (worth.contains(value)) cut.values.push_back(value);
      cut.nanoseconds += worth.contains(value) ? fetch_cost(value) : costs_.at(value);
      cut.bytes += worth.contains(value) ? new_bytes(value) : 0;
    }
    for (const Expr value : reached(cut.values, {})) {
      if (value.is(Kind::Feature) && !calls_.contains(value)) cut.sources.push_back(value);
    }
    for (const auto& [name, witness] : witnesses_for(cut.sources, program_.inputs)) {
      cut.nanoseconds += fetch_cost(witness) + cost_of_comparing(witness, engine_);
      cut.bytes += bytes_of(witness);
    }
    if (!cut.values.empty()) cut.nanoseconds += kFetchCost;
    return cut;
  }

 private:
  /// Those that read the document.
  std::vector<Expr> inputs(Expr value) const {
    std::vector<Expr> read = inputs_of(value);
    if (calls_.contains(value))
      read.append_range(calls_.at(value)->arguments | std::views::transform(&ir::Call::Port::value));
    std::erase_if(read, [](Expr input) { return !input.uses_document(); });
    return read;
  }

  double own_cost(Expr value) const {
    if (calls_.contains(value))
      return calls_.at(value)->nanoseconds / static_cast<double>(calls_.at(value)->results.size());
    if (value.is(Kind::Forest)) return cost_of_forest(value, is_fast_forest(value));
    if (value.is_scalar() && std::ranges::all_of(value.operands(), &Expr::is_scalar))
      return kCompiledStepCost;
    return engine_.cost_for_document(value, Pricing::AsWritten);
  }

  /// The vector for retrieval is stored in any case.
  double new_bytes(Expr value) const {
    return program_.retrieval && value == unrenamed(program_.retrieval->document) ? 0 : bytes_of(value);
  }

  /// The values that the roots need, in order, if those in `ends` need nothing.
  std::vector<Expr> reached(std::span<const Expr> roots, const std::unordered_set<Expr>& ends) const {
    std::unordered_set<Expr> needed(std::from_range, roots);
    for (const Expr value : order_ | std::views::reverse) {
      if (needed.contains(value) && !ends.contains(value)) needed.insert_range(inputs(value));
    }
    return {std::from_range, order_ | std::views::filter([&](Expr value) { return needed.contains(value); })};
  }

  /// The values that cost less to store than to compute in the cheapest way. The users of a value share its
  /// price.
  std::unordered_set<Expr> worth_storing(std::span<const Expr> features) const {
    const ir::FeedTime feed_time(program_, features);
    std::unordered_map<Expr, double> least;
    std::unordered_set<Expr> worth;
    for (const Expr value : order_ | std::views::filter(ir::is_storable)) {
      double computing = costs_.at(value);
      for (const Expr input : inputs(value))
        computing += least[input] / (users_.contains(input) ? users_.at(input) : 1);
      const double storing = fetch_cost(value) + (kNanosecondsForByte * new_bytes(value));
      least[value] = std::min(computing, storing);
      if (storing < computing) worth.insert(value);
    }
    return worth;
  }

  const ir::Program& program_;
  const Engine& engine_;
  std::unordered_map<Expr, const ir::Call*> calls_;
  std::vector<Expr> roots_;
  /// The values that read the document.
  std::vector<Expr> order_;
  std::unordered_map<Expr, double> costs_;
  std::unordered_map<Expr, int> users_;
};

}  // namespace

double Cut::price() const { return nanoseconds + (kNanosecondsForByte * bytes); }

double bytes_of(Expr value) {
  const Type& type = value.type();
  const double labels = ir::typical_rows(value) * type.mapped_part().rank();
  return (ir::typical_cells(value) * static_cast<double>(byte_size(ir::element_type(type.cell())))) +
         (kBytesOfLabel * labels);
}

Cut choose_cut(const ir::Program& program, std::span<const Expr> features, const Engine& engine) {
  const Cutter cutter(program, engine);
  std::vector<Expr> kept(std::from_range, features);
  Cut best = cutter.cut_for(kept);
  if (best.values.empty() || program.inputs.size() > kMostInputsTried) return best;
  // The copy of an input may cost more than its work does.
  for (const ir::Input& input : program.inputs) {
    const std::unordered_set<Expr> own(std::from_range, input.features);
    std::vector<Expr> fewer = kept;
    if (std::erase_if(fewer, [&](Expr feature) { return own.contains(feature); }) == 0) continue;
    if (Cut other = cutter.cut_for(fewer); other.price() < best.price()) {
      best = std::move(other);
      kept = std::move(fewer);
    }
  }
  return best;
}

}  // namespace onnx2expr::vespa
