#pragma once

#include <cmath>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// What is certain about every cell of a value that is not NaN.
struct Bounds {
  double low = -INFINITY;
  double high = INFINITY;
  bool may_be_nan = true;

  double magnitude() const { return std::fmax(-low, high); }
  bool is_finite() const { return !may_be_nan && std::isfinite(magnitude()); }
};

/// Looks a few steps up the graph: far enough for a looked-up row, a mask or a softmax.
Bounds bounds_of(Expr value);

/// Whether each cell of a constant is 0, or far from overflow and underflow, so that it can move into
/// weights.
bool is_moderate(Expr constant);

}  // namespace onnx2expr::opt
