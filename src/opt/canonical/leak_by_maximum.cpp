#include "ir/facts.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {

Expr leak_by_maximum(Expr value, const Site& site) {
  if (!value.is(BinaryOp::Add) || !value[1].is(BinaryOp::Mul)) return {};
  const Expr above = value[0];
  const Expr below = value[1][0];
  const Expr slope = value[1][1];
  const bool is_rectified = above.is(UnaryOp::Relu) || (above.is(BinaryOp::Max) && above[1].is_number(0));
  if (!is_rectified || below != ir::binary(BinaryOp::Min, above[0], 0) || above[0].type() != value.type() ||
      !site.is_private(above)) {
    return {};
  }
  const ir::Range bounds = range_of(slope);
  // A slope that is 0 as a float would make NaN of an infinite x.
  const bool shrinks = !bounds.maybe_nan && bounds.low > 1e-30 && bounds.high <= 1;
  return shrinks ? ir::binary(BinaryOp::Max, above[0], above[0] * slope) : Expr();
}

}  // namespace onnx2expr::opt
