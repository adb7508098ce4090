#pragma once

#include "ir/build.hpp"

/// The test that chooses a branch on fewer rows. The evaluator, estimates and verification find it again in
/// the text.
namespace onnx2expr::ir {

/// Whether each cell is 0, by one dot product. No cell may be so tiny that its square is 0.
Expr is_all_zeros(Expr cells);
/// The cells that such a condition tests, or the first of several such in a row. Empty for any other value.
Expr tested_for_zeros(Expr condition);

}  // namespace onnx2expr::ir
