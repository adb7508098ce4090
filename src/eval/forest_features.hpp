#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/expr.hpp"

namespace onnx2expr::eval {

/// Computes a forest's features from fewer inputs. A feature that only tells which category a value is
/// takes a comparison for each category in Vespa; here all those of one value share one search and a table.
class ForestFeatures {
 public:
  /// Appends to `inputs` what `compute` must be given.
  ForestFeatures(std::span<const ir::Expr> features, std::vector<ir::Expr>& inputs);

  /// If not, the inputs are the features.
  bool has_tables() const { return !tables_.empty(); }
  std::size_t count() const { return count_; }
  /// Both arrays have a row of `documents` values for each input or feature.
  void compute(const double* inputs, std::int64_t documents, double* features) const;

 private:
  struct Table {
    std::size_t input = 0;
    std::vector<double> categories;
    std::vector<std::size_t> features;
    /// A row for each category, then for any other number, then for NaN.
    std::vector<double> values;
  };

  std::size_t count_;
  /// The feature that each of the first inputs is.
  std::vector<std::size_t> copied_;
  std::vector<Table> tables_;
};

}  // namespace onnx2expr::eval
