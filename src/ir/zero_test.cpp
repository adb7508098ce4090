#include "ir/zero_test.hpp"

namespace onnx2expr::ir {

Expr is_all_zeros(Expr cells) {
  return binary(BinaryOp::Equal, contraction(cells, cells, cells.type().names()), 0);
}

Expr tested_for_zeros(Expr condition) {
  if (condition.is(Kind::If) && condition[2].is_number(0)) condition = condition[0];
  if (!condition.is(BinaryOp::Equal) || !condition.is_scalar() || !condition[1].is_number(0)) return {};
  const Expr sum = condition[0];
  const bool is_spelled = sum.is(Aggregator::Sum) && sum[0].is(BinaryOp::Mul);
  if (!is_spelled && !sum.is(Kind::Contraction)) return {};
  const Expr factors = is_spelled ? sum[0] : sum;
  return factors[0] == factors[1] ? factors[0] : Expr();
}

}  // namespace onnx2expr::ir
