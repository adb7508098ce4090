#pragma once

#include "ir/expr.hpp"

namespace onnx2expr::opt {

/// The scalar less a last step that only rounds it to float. Float cells do that by themselves, when they
/// store a scalar or meet it in arithmetic.
ir::Expr without_rounding(ir::Expr scalar);

}  // namespace onnx2expr::opt
