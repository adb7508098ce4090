#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {

Expr vectorize_extremes(Expr value, const Site& /*site*/) {
  const bool is_extreme = value.is(UnaryOp::Relu) || value.is(BinaryOp::Max) || value.is(BinaryOp::Min);
  if (!is_extreme || value.is_scalar() || !value.uses_features()) return {};
  const Expr other = value.is(UnaryOp::Relu) ? value.pool().number(0) : value[1];
  for (const Expr side : {value[0], other}) {
    if (!side.is(Kind::Number) && side.type() != value.type()) return {};
  }
  const Expr form = extreme_of_pair(
      value[0], other, value.is(BinaryOp::Min) ? Aggregator::Min : Aggregator::Max, value.type());
  return instruction_for(form).nanoseconds + instruction_for(form[0]).nanoseconds <
                 instruction_for(value).nanoseconds
             ? form
             : Expr();
}

}  // namespace onnx2expr::opt
