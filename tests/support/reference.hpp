#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/expr.hpp"

namespace onnx2expr::testing {

using Cells = std::vector<double>;
using FeatureValues = std::unordered_map<ir::Expr, Cells>;

/// What an expression means, one cell at a time and with no thought for speed: the kernels' reference.
Cells reference_value(ir::Expr expression, const FeatureValues& features = {});

/// Where the first cell differs by more than the relative tolerance, or "". NaN equals NaN.
std::string first_difference(const Cells& actual, const Cells& expected, double tolerance = 0);

}  // namespace onnx2expr::testing
