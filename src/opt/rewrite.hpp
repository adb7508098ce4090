#pragma once

#include <initializer_list>
#include <unordered_map>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// What a rule knows about the place of the value that it is given.
class Site {
 public:
  Site(Need need, const std::unordered_map<Expr, int>& uses) : need_(need), uses_(uses) {}

  Need need() const { return need_; }
  /// Whether the last bits of the value may change, as when a scale moves into weights.
  bool may_round() const { return need_ != Need::Exact; }
  /// Whether the value has one user, so that rewriting that user leaves it unused.
  bool is_private(Expr value) const { return uses(value) <= 1; }
  /// How many operands hold the value; 0 for one that a rule has just made.
  int uses(Expr value) const;

 private:
  Need need_;
  const std::unordered_map<Expr, int>& uses_;
};

/// Gives an equal value of the same type, or an empty Expr where it does not apply.
using Rule = Expr (*)(Expr value, const Site& site);

/// Tries the rules on each value, inputs first. Returns whether anything changed.
bool rewrite(Dataflow& flow, std::initializer_list<Rule> rules);

}  // namespace onnx2expr::opt
