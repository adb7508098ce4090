#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "eval/forest_features.hpp"
#include "eval/forest_sweep.hpp"
#include "eval/forest_walk.hpp"
#include "ir/expr.hpp"

namespace onnx2expr::eval {

/// Fewer leaves run as fast as plain selections.
inline constexpr std::int64_t kLeastForestLeaves = 16;

/// Adds up the leaves that documents reach. A document's sum is the same however many run together.
class ForestKernel {
 public:
  ForestKernel(const FlatForest& forest, ForestFeatures features);

  std::size_t scratch_bytes(std::int64_t documents) const;
  /// `features` is [feature][documents], and `scratch` is aligned to 64 bytes.
  void run(const double* features, std::int64_t documents, double* sums, std::byte* scratch) const;

 private:
  /// What the computed features take, at the start of the scratch memory.
  std::size_t feature_bytes(std::int64_t documents) const;
  bool sweeps(std::int64_t documents) const;

  ForestFeatures features_;
  ForestWalk walk_;
  std::optional<ForestSweep> sweep_;
};

struct PlannedForest {
  /// Closed scalars.
  std::vector<ir::Expr> features;
  /// The terms of the sum that are not trees.
  std::vector<ir::Expr> rest;
  std::shared_ptr<const ForestKernel> kernel;
};

/// For a scalar sum, or a single `if`, that has enough tree nodes to be worth a kernel.
std::optional<PlannedForest> plan_forest(ir::Expr sum);

}  // namespace onnx2expr::eval
