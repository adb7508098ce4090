#include "opt/optimize.hpp"

namespace onnx2expr::opt {

expr::Program optimize(expr::Program program) {
  program.functions.clear();
  return program;
}

}  // namespace onnx2expr::opt
