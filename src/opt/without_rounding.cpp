#include "opt/without_rounding.hpp"

#include "expr/rounding.hpp"

namespace onnx2expr::opt {

expr::Expr without_rounding(expr::Expr scalar) {
  using expr::Kind;
  if (const expr::Expr unrounded = expr::unrounded(scalar)) return unrounded;
  const bool is_stored = scalar.is(Kind::Peek) && scalar[0].is(Kind::Literal) && scalar[1].is_number(0) &&
                         scalar[0].type().cell() == expr::CellType::Float &&
                         scalar[0].type().cell_count() == 1;
  return is_stored && scalar.is_scalar() ? scalar[0][0] : scalar;
}

}  // namespace onnx2expr::opt
