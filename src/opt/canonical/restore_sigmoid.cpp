#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

Expr negated(Expr value) {
  if (value.is(BinaryOp::Mul) && value[1].is_number(-1)) return value[0];
  if (value.is(BinaryOp::Sub) && value[0].is_number(0)) return value[1];
  return value * -1;
}

}  // namespace

// Where exp overflows, the formula gives 0 and a sigmoid less than 1e-38. Only a hidden one may differ so.
Expr restore_sigmoid(Expr value, const Site& site) {
  if (!value.is(BinaryOp::Div) || site.need() != Need::Hidden || value.type().cell() != CellType::Float)
    return {};
  const Expr sum = value[1];
  if (!sum.is(BinaryOp::Add) || !sum[1].is_number(1) || !sum[0].is(UnaryOp::Exp) || !site.is_private(sum) ||
      !site.is_private(sum[0])) {
    return {};
  }
  const Expr x = negated(sum[0][0]);
  if (x.type() != value.type()) return {};
  if (value[0].is_number(1)) return ir::unary(UnaryOp::Sigmoid, x);
  return value[0] == x ? x * ir::unary(UnaryOp::Sigmoid, x) : Expr();
}

}  // namespace onnx2expr::opt
