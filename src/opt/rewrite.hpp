#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>

#include "opt/bill.hpp"
#include "opt/trace.hpp"

namespace onnx2expr::opt {

/// What a rule knows about the place of the value that it is given.
class Site {
 public:
  Site(const Target& target, Need need, bool is_summed, const std::unordered_map<Expr, int>& uses)
      : target_(target), need_(need), is_summed_(is_summed), uses_(uses) {}

  const Target& target() const { return target_; }
  Need need() const { return need_; }
  /// Whether the last bits of the value may change, as when a scale moves into weights.
  bool may_round() const { return need_ != Need::Exact; }
  /// Whether a sum or a mean reads the value.
  bool is_summed() const { return is_summed_; }
  /// Whether the value has one user, so that rewriting that user leaves it unused.
  bool is_private(Expr value) const { return uses(value) <= 1; }
  /// How many operands hold the value; 0 for one that a rule has just made.
  int uses(Expr value) const;

 private:
  const Target& target_;
  Need need_;
  bool is_summed_;
  const std::unordered_map<Expr, int>& uses_;
};

/// Each is known to `explain --rules` by its stage and its name.
struct Rule {
  Stage stage;
  std::string_view name;
  /// Gives an equal value of the same type, or an empty Expr where it does not apply.
  Expr (*apply)(Expr value, const Site& site);
  /// Whether it is also right for a value that has, or directly reads, a mapped dimension.
  bool takes_mapped = false;
};
inline constexpr bool kTakesMapped = true;

/// Works on the whole program at once.
struct Pass {
  Stage stage;
  std::string_view name;
  void (*run)(Dataflow& flow, const Target& target);
  /// Whether the target's costs can tell what it saves.
  bool is_priced = true;
};

/// Applies rules and passes to a program, and tells the trace of them, if there is one.
class Rewriter {
 public:
  Rewriter(Dataflow& flow, const Target& target, Trace* trace)
      : flow_(flow), target_(target), trace_(trace) {}

  const Dataflow& flow() const { return flow_; }
  void run(const Pass& pass);
  /// Tries the rules on each value, inputs first. Returns whether anything changed.
  bool sweep(const std::vector<Rule>& rules);
  /// Runs the pass and a sweep by turns, until the rules change nothing.
  void repeat(const Pass& pass, const std::vector<Rule>& rules);

  /// From here on, the order of a value's dimensions counts toward its cost.
  void price_as_written() { pricing_ = Pricing::AsWritten; }

 private:
  /// Applies rules to one value until none matches.
  Expr settle(Expr value, const Site& site, std::span<const Rule> rules);
  double total_cost() const;
  void record(Stage stage, std::string_view name, std::optional<double> saved);
  void record_cap(int cap, std::string_view unit);

  Dataflow& flow_;
  const Target& target_;
  Trace* trace_;
  Pricing pricing_ = Pricing::BestOrder;
  /// Holds the values that the current sweep has yet to read; only for a trace.
  std::optional<Bill> bill_;
  /// The last rule to fire in the current sweep.
  std::string_view last_fired_;
};

}  // namespace onnx2expr::opt
