#pragma once

#include "support/harness.hpp"

namespace onnx2expr::testing {

/// An expression of any form over small whole numbers, on which every order of summing gives the same
/// result. Its inputs are added to the harness.
ir::Expr random_expression(Harness& harness, unsigned seed);

}  // namespace onnx2expr::testing
