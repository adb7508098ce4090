#pragma once

#include "onnx/builder/value.hpp"

/// Functions that keep their relative accuracy where the plain formula would round a small result away.
namespace onnx2expr::graph {

/// exp(x) - 1.
Value expm1(const Value& x);
/// log(1 + x).
Value log1p(const Value& x);
/// log(exp(left) + exp(right)), with no overflow.
Value log_add_exp(const Value& left, const Value& right);

}  // namespace onnx2expr::graph
