#pragma once

#include <cstdint>
#include <vector>

#include "onnx/ops/ml/ensemble.hpp"

namespace onnx2expr::ops {

/// Numbered as TreeEnsemble's `aggregate_function`.
enum class Aggregate : std::uint8_t { Average, Sum, Min, Max };

/// What the trees give one target for one row, as scalars.
struct Total {
  /// 0 if there is no weight.
  Expr value;
  /// Whether any leaf that was reached has a weight for the target. Usually a plain number.
  Expr has_weight;
};

/// By row, then by target. Leaves are rounded to float unless `result_type` is Double.
std::vector<Total> tree_totals(const Ensemble& ensemble, const Value& rows, Aggregate aggregate,
                               ElementType result_type);

}  // namespace onnx2expr::ops
