#pragma once

#include <unordered_map>
#include <unordered_set>

#include "eval/forest.hpp"
#include "eval/plan/graph.hpp"
#include "ir/forest.hpp"

namespace onnx2expr::eval {

/// The forests of one pool. Each is built once, for all the plans that use it.
class Forests {
 public:
  /// Null unless the node is the top of a sum with trees in it, or a large tree. Ask from the top down.
  const PlannedForest* at(ir::Expr node);

 private:
  ir::ForestRecognizer recognizer_;
  std::unordered_map<ir::Expr, PlannedForest> forests_;
  std::unordered_set<ir::Expr> plain_sums_;
};

/// The sum of the trees, from the forest's features along an axis.
Value run_forest(Graph& graph, const PlannedForest& forest, const Value& features, AxisId along);

}  // namespace onnx2expr::eval
