#pragma once

#include "ir/expr.hpp"

namespace onnx2expr::ir {

/// What a composite node means, in simpler nodes over the same operands. The evaluator computes that, and a
/// target writes it unless it knows a faster form.
Expr definition(Expr composite);

/// The same value with no composite node.
Expr by_definition(Expr root);

}  // namespace onnx2expr::ir
