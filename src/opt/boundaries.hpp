#pragma once

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// Adds a root for each function that is worth its call although nothing shares it: work on the query alone,
/// which Vespa then runs once for each query, long scalar formulas, which it then compiles to machine code,
/// and groups of looked-up rows.
void add_functions(Dataflow& flow);

}  // namespace onnx2expr::opt
