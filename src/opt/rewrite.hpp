#pragma once

#include <initializer_list>
#include <optional>
#include <unordered_map>

#include "opt/bill.hpp"
#include "opt/catalog.hpp"
#include "opt/trace.hpp"

namespace onnx2expr::opt {

/// What a rule knows about the place of the value that it is given.
class Site {
 public:
  Site(Need need, bool is_summed, const std::unordered_map<Expr, int>& uses)
      : need_(need), is_summed_(is_summed), uses_(uses) {}

  Need need() const { return need_; }
  /// Whether the last bits of the value may change, as when a scale moves into weights.
  bool may_round() const { return need_ != Need::Exact; }
  /// Whether a sum or a mean reads the value. Vespa runs a product and its sum as one instruction.
  bool is_summed() const { return is_summed_; }
  /// Whether the value has one user, so that rewriting that user leaves it unused.
  bool is_private(Expr value) const { return uses(value) <= 1; }
  /// How many operands hold the value; 0 for one that a rule has just made.
  int uses(Expr value) const;

 private:
  Need need_;
  bool is_summed_;
  const std::unordered_map<Expr, int>& uses_;
};

/// Applies rules and passes to a program, and tells the trace of them, if there is one.
class Rewriter {
 public:
  Rewriter(Dataflow& flow, Trace* trace) : flow_(flow), trace_(trace) {}

  void run(Pass pass);
  /// Tries the rules on each value, inputs first. Returns whether anything changed.
  bool sweep(std::initializer_list<Rule> rules);
  /// Runs the pass and a sweep by turns, until the rules change nothing.
  void repeat(Pass pass, std::initializer_list<Rule> rules);

  /// From here on, the order of a value's dimensions counts toward its cost.
  void price_as_written() { pricing_ = Pricing::AsWritten; }

 private:
  /// Applies rules to one value until none matches. `sum` is the sum that reads it, if any.
  Expr settle(Expr value, Expr sum, const Site& site, std::initializer_list<Rule> rules);
  double total_cost() const;
  void record(const Rewrite& rewrite, double saved);
  void record_cap(Rule rule, int cap, std::string_view unit);

  Dataflow& flow_;
  Trace* trace_;
  Pricing pricing_ = Pricing::BestOrder;
  /// Holds the values that the current sweep has yet to read; only for a trace.
  std::optional<Bill> bill_;
  /// The last rule to fire in the current sweep.
  Rule last_fired_ = nullptr;
};

}  // namespace onnx2expr::opt
