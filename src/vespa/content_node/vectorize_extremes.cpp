#include "opt/forms.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {

Expr extreme_of_pair(Expr left, Expr right, Aggregator extreme, const Type& type) {
  // The name sorts first, so that the concat is two block copies and the reduce one vector loop.
  const std::string pair = type.has("A") ? unused_name(type.names()) : "A";
  const auto whole = [&](Expr side) {
    return side.is(Kind::Number) ? ir::fill(side.pool(), type, side.number()) : side;
  };
  return ir::reduce(ir::concat(whole(left), whole(right), pair), extreme, {pair});
}

Expr vectorize_extremes(Expr value, const Site& site) {
  const bool is_extreme = value.is(UnaryOp::Relu) || value.is(BinaryOp::Max) || value.is(BinaryOp::Min);
  if (!is_extreme || value.is_scalar() || !value.uses_features()) return {};
  const Expr other = value.is(UnaryOp::Relu) ? value.pool().number(0) : value[1];
  for (const Expr side : {value[0], other}) {
    if (!side.is(Kind::Number) && side.type() != value.type()) return {};
  }
  const Expr form = extreme_of_pair(
      value[0], other, value.is(BinaryOp::Min) ? Aggregator::Min : Aggregator::Max, value.type());
  const auto cost = [&](Expr written) {
    return site.target().cost_above(written, value.operands(), Pricing::AsWritten);
  };
  return cost(form) < cost(value) ? form : Expr();
}

}  // namespace onnx2expr::vespa
