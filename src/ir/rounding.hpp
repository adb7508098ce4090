#pragma once

#include "ir/expr.hpp"

/// Scalars are doubles. Where a model computes in float and the last bit matters, as in front of a tree, a
/// node rounds them.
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

/// The nearest float, ties to even, as a scalar. A scalar that is known to be a float is returned as it is.
Expr round_to_float(Expr scalar);
/// The scalar less a last rounding. Float cells round by themselves, when they store or meet a scalar.
inline Expr without_rounding(Expr scalar) { return scalar.is(Kind::Rounding) ? scalar[0] : scalar; }

}  // namespace onnx2expr::ir
