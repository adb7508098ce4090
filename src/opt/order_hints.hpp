#pragma once

#include <span>
#include <unordered_map>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// For each value, the dimensions that its users would like to find first in memory.
std::unordered_map<Expr, Names> order_hints(std::span<const Expr> roots, std::span<const Expr> schedule);

/// The order of a view's dimensions that reads its source most nearly from start to end. `indices` are in
/// the source's order in memory.
Names order_of_reading(std::span<const Expr> indices, const Type& type);

}  // namespace onnx2expr::opt
