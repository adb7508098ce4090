#pragma once

#include "vespa/target.hpp"

namespace onnx2expr::vespa {

/// The values that are worth a call in C++ although nothing shares them: long scalar formulas, which Vespa
/// then compiles to machine code, and groups of looked-up rows.
std::vector<Expr> worthwhile_functions(std::span<const Expr> roots);

}  // namespace onnx2expr::vespa
