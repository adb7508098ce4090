#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/expr.hpp"

/// Some of Vespa's tree engines round features and thresholds to floats. So trees that compare a double
/// read its rank among their cuts.
namespace onnx2expr::ir {

struct Ranking {
  Expr source;
  /// Ascending.
  std::vector<double> cuts;
};

/// `steps[n]`, where the source has reached n of the cuts. A NaN gives the last step.
Expr step_for(const Ranking& ranking, std::span<const double> steps);

/// How many of the cuts the source has reached; NaN for a NaN.
Expr rank_of(const Ranking& ranking);
std::optional<Ranking> as_ranking(Expr rank);

}  // namespace onnx2expr::ir
