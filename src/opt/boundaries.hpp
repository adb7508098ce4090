#pragma once

#include <vector>

#include "expr/program.hpp"

namespace onnx2expr::opt {

/// The functions that are worth their call although nothing shares them: work on the query alone, which Vespa
/// then runs once for each query, long scalar formulas, which it then compiles to machine code, and groups of
/// looked-up rows.
std::vector<expr::Function> function_boundaries(std::span<const expr::Expr> roots);

}  // namespace onnx2expr::opt
