#include "opt/without_rounding.hpp"

#include "ir/rounding.hpp"

namespace onnx2expr::opt {

ir::Expr without_rounding(ir::Expr scalar) {
  using ir::Kind;
  if (const ir::Expr unrounded = ir::unrounded(scalar)) return unrounded;
  const bool is_stored = scalar.is(Kind::Peek) && scalar[0].is(Kind::Literal) && scalar[1].is_number(0) &&
                         scalar[0].type().cell() == ir::CellType::Float && scalar[0].type().cell_count() == 1;
  return is_stored && scalar.is_scalar() ? scalar[0][0] : scalar;
}

}  // namespace onnx2expr::opt
