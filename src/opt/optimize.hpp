#pragma once

#include "expr/program.hpp"

namespace onnx2expr::opt {

/// The same outputs, with the same types, in the forms that Vespa runs fastest.
expr::Program optimize(expr::Program program);

}  // namespace onnx2expr::opt
