#pragma once

#include "ir/expr.hpp"

/// Vespa's scalars are doubles, and it has no cast for them. Where a model computes in float and the last
/// bit matters, as in front of a tree, arithmetic does the rounding.
namespace onnx2expr::ir {

/// A float holds every whole number up to this size.
inline constexpr double kLargestWholeFloat = 0x1p24;

/// What Vespa stores for the value in such a cell. It truncates where Tensor::cast would round or saturate.
double as_cell(double value, CellType cell);

/// Whether a float holds the value exactly. True for NaN.
bool is_float(double value);

/// The least float that is not below the value, and the least that is above it.
double least_float_from(double value);
double least_float_above(double value);

/// Whether a float provably holds every value of the scalar.
bool is_float_valued(Expr scalar);

/// The nearest float, ties to even, as a scalar. A scalar that `is_float_valued` is returned as it is.
Expr round_to_float(Expr scalar);

/// The nearest whole number, ties to even.
Expr round_half_to_even(Expr scalar);

/// The scalar that `round_to_float` wrapped to give this node; empty for any other node.
Expr unrounded(Expr node);

}  // namespace onnx2expr::ir
