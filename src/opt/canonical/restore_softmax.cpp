#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// Without its shift by the largest cell, a softmax overflows where the operator does not. That one stays.
Expr softmax_of(Expr powers, Expr total, const Site& site) {
  if (!powers.is(UnaryOp::Exp) || !powers[0].is(BinaryOp::Sub) || !total.is(Aggregator::Sum) ||
      total[0] != powers || site.uses(powers) > 2) {
    return {};
  }
  const Expr x = powers[0][0];
  if (x.type() != powers.type()) return {};
  const Expr shift = powers[0][1];
  const bool is_largest = shift == ir::reduce(x, Aggregator::Max, total.names()) ||
                          shift == ir::extreme(x, Aggregator::Max, total.names());
  return is_largest ? ir::softmax(x, total.names()) : Expr();
}

}  // namespace

Expr restore_softmax(Expr value, const Site& site) {
  if (value.is(BinaryOp::Div)) return softmax_of(value[0], value[1], site);
  if (!value.is(BinaryOp::Mul) || !site.may_round()) return {};
  for (std::size_t side = 0; side < 2; ++side) {
    const Expr reciprocal = value[side];
    if (reciprocal.is(BinaryOp::Div) && reciprocal[0].is_number(1))
      return softmax_of(value[1 - side], reciprocal[1], site);
  }
  return {};
}

}  // namespace onnx2expr::opt
