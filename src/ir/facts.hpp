#pragma once

#include "ir/expr.hpp"
#include "ir/range.hpp"

namespace onnx2expr::ir {

/// What is certain about every cell of a value.
struct Facts {
  Range range;
  /// A float holds each exactly.
  bool are_floats = false;
  /// Each is a whole number, infinite or NaN.
  bool are_whole = false;
  /// It is computed from float cells and moderate numbers alone, though Vespa holds a scalar as a double.
  bool is_from_floats = false;
};

/// The pool remembers each answer.
Facts facts_of(Expr value);
inline Range range_of(Expr value) { return facts_of(value).range; }
inline bool is_float_valued(Expr value) { return facts_of(value).are_floats; }

}  // namespace onnx2expr::ir
