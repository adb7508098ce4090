#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "opt/dataflow.hpp"

/// What Vespa's C++ engine does with an expression, and how long that takes. The figures are nanoseconds,
/// measured with `in_vespa time` on the machine that docs/performance.md names; only their ratios decide.
namespace onnx2expr::opt {

/// A function of a rank profile, beyond the work of its expression.
inline constexpr double kFunctionCost = 13;
/// A scalar operation in a function without tensors, which Vespa compiles to machine code.
inline constexpr double kCompiledStepCost = 0.7;

struct Instruction {
  /// Vespa's name for it; empty where there is nothing to run.
  std::string_view name;
  double nanoseconds = 0;
};

/// The interpreter's instruction for the value as it is written, without the work on its inputs.
Instruction instruction_for(Expr value);
/// The values that this instruction reads. A sum of products reads both factors.
std::vector<Expr> instruction_inputs(Expr value);

/// 1 for work on the document, a small share for work that is done once for a query, and 0 for a constant.
double runs_per_document(Expr value);

/// The time for each document to compute `value` from the `known` values. It assumes the faster spelling of
/// cellwise max and min, so that it can be asked before that has been chosen.
double cost_above(Expr value, std::span<const Expr> known);

/// For each document, of a sum of products once its dimensions are in the best order.
double best_product_cost(Expr product);
/// Of one addition or multiplication over a tensor.
double cellwise_cost(const Type& type);
/// Of slicing rows out of a table one by one, and joining them.
double row_lookup_cost(std::int64_t lookups, const Type& row);

}  // namespace onnx2expr::opt
