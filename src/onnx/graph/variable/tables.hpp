#pragma once

#include <span>

#include "ir/program.hpp"
#include "ir/walk.hpp"
#include "onnx/graph/lazy_graph.hpp"

/// No expression turns a label into a number. So what a model computes from each key or position is worked
/// out now for all of them, and looked up by label.
namespace onnx2expr::graph {

struct KeySource {
  /// What the operators have taken for the keys.
  Expr stand_in;
  /// As `ir::lookup` takes them. The rows are "d0", and the keys are those or else "key".
  Expr keys;
  /// If the keys are positions, how many there may be.
  std::int64_t positions = 0;
  /// For other keys, their input, and the magnitude past which an integer is not valid.
  ir::Input input;
  double largest = kInfinity;
};

/// The images of the roots and of what they read, with the `known` ones for leaves, and lookups for work on
/// keys.
ir::Images with_tables(std::span<const Expr> roots, const ir::Images& known,
                       std::span<const KeySource> sources, const Workspace& workspace);

/// A float constant along "d0" that has `first` for the label 0, and counts up.
Expr position_table(ir::Pool& pool, std::int64_t count, double first);

}  // namespace onnx2expr::graph
