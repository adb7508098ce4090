#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/expr.hpp"

namespace onnx2expr::opt {

class Rewriter;

enum class Pricing : std::uint8_t {
  AsWritten,
  BestSpelling,  ///< Before the target has chosen its forms, but with the dimensions in their order.
  BestOrder,  ///< Before `lay_out`: a contraction costs what it will in its best order, and a rename nothing.
};

/// For an engine that scans the thresholds of each feature, and walks no tree.
struct ScanCosts {
  double derived_feature = 0;
  double reached_node = 0;
  /// A derived feature that compares its source with each of its categories.
  double category_feature = 0;
  /// What each level of a tree takes more if it is walked, and not scanned.
  double walked_level = 0;
};

/// The engine that will run a program. It says what work costs, in nanoseconds, and chooses its own forms.
class Target {
 public:
  /// `hits` is the number of documents that share one run of the query's work.
  explicit Target(double hits) : hits_(hits) {}
  virtual ~Target() = default;

  /// One run of the value's own operation, without the work on its inputs.
  virtual double cost_of(ir::Expr value, Pricing pricing) const = 0;
  /// One addition or multiplication over a tensor.
  virtual double cellwise_cost(const ir::Type& type) const = 0;
  /// Empty if it walks trees.
  virtual std::optional<ScanCosts> scan_costs() const = 0;

  /// Gives mapped values fixed lengths where that is faster. It comes before all other rules.
  virtual void choose_lengths(Rewriter& /*rewriter*/) const {}
  /// Chooses the forms that have several steps, which `lay_out` then orders. It leaves no Extreme, Softmax or
  /// Compound. Returns whether anything changed.
  virtual bool choose_forms(Rewriter& rewriter) const = 0;
  /// Chooses the forms that depend on the order of the dimensions.
  virtual void choose_ordered_forms(Rewriter& /*rewriter*/) const {}

  /// 1 for work on the document, each document's share of work on the query, and 0 for a constant.
  /// Work at feed time counts as the query's does, so that it stays cheap too.
  double runs_per_document(ir::Expr value) const;
  /// For each document, of the value's own operation in its best order.
  double least_cost(ir::Expr value) const { return cost_for_document(value, Pricing::BestOrder); }
  double cost_for_document(ir::Expr value, Pricing pricing) const;
  /// For each document, of computing `value` from the `known` values.
  double cost_above(ir::Expr value, std::span<const ir::Expr> known,
                    Pricing pricing = Pricing::BestSpelling) const;

 private:
  double hits_;
};

}  // namespace onnx2expr::opt
