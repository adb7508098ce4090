#pragma once

#include "ir/program.hpp"

namespace onnx2expr::opt {

class Target;
struct Trace;

/// The same results, with the same types, in the forms that the target runs fastest. A trace, if given, gets
/// what each rule did.
ir::Program optimize(ir::Program program, const Target& target, Trace* trace = nullptr);

}  // namespace onnx2expr::opt
