#pragma once

#include <vector>

#include "ir/cell_reader.hpp"
#include "onnx/ops/ml/ensemble.hpp"

namespace onnx2expr::ops {

/// Turns the tests of ONNX's trees on one row of the input into splits that each of Vespa's tree engines
/// decides as the model does: float thresholds, over features whose values are floats.
class Splitter {
 public:
  Splitter(const Ensemble& ensemble, const Value& rows, std::int64_t row);

  /// For a node that compares by order.
  Expr by_order(const TreeNode& node, Expr if_true, Expr if_false);
  /// For a node that tests for these members.
  Expr by_category(const TreeNode& node, std::vector<double> members, bool has_nan, Expr inside,
                   Expr outside);

 private:
  struct Column {
    Expr value;
    /// What the splits by order read: the value, or for a double, how many of the cuts it has reached.
    Expr ordered;
    /// Only for a double.
    std::vector<double> cuts;
  };

  const Column& column(std::int32_t feature);

  Value rows_;
  std::int64_t row_;
  ir::CellReader reader_;
  std::map<std::int32_t, Column> columns_;
};

}  // namespace onnx2expr::ops
