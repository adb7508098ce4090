#pragma once

#include "ir/expr.hpp"

namespace onnx2expr::eval::mapped {

/// The same value with no composite node, and with no average, median or fixed label along a mapped
/// dimension.
ir::Expr simplified(ir::Expr root);

}  // namespace onnx2expr::eval::mapped
