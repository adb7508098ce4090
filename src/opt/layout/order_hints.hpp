#pragma once

#include <span>
#include <unordered_map>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// The dimensions that a value's users would like to find first in memory.
struct Hint {
  Names first;
  /// What any other order would cost them, in passes of plain arithmetic.
  double passes = 1;
};

std::unordered_map<Expr, Hint> order_hints(std::span<const Expr> roots, std::span<const Expr> schedule);

/// The order of a view's dimensions that reads its source most nearly from start to end. `indices` are in
/// the source's order in memory.
Names order_of_reading(std::span<const Expr> indices, const Type& type);

}  // namespace onnx2expr::opt
