#pragma once

#include "ir/program.hpp"

namespace onnx2expr::opt {

class Target;
struct Trace;

/// The same results, with the same types, in the forms that the target runs fastest. A trace, if given, gets
/// what each rule did.
ir::Program optimize(ir::Program program, const Target& target, Trace* trace = nullptr);

/// Only the first stage, after which equal functions have one form.
ir::Program in_canonical_form(ir::Program program, const Target& target);

}  // namespace onnx2expr::opt
