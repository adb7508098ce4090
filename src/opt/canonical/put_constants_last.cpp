#include "opt/rules.hpp"

namespace onnx2expr::opt {

Expr put_constants_last(Expr value, const Site& /*site*/) {
  if (value.is_scalar() || (!value.is(BinaryOp::Add) && !value.is(BinaryOp::Mul))) return {};
  const bool is_bias_or_scale =
      value.is(BinaryOp::Add) ? !value[0].uses_features() : value[0].is(Kind::Number);
  return is_bias_or_scale && value[1].uses_features() ? ir::binary(value.binary_op(), value[1], value[0])
                                                      : Expr();
}

}  // namespace onnx2expr::opt
