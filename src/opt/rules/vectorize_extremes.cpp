#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// Sorts before every other dimension, so that the concat is two block copies and the reduce one vector loop.
constexpr const char* kPair = "A";

/// As with `max`, a NaN on the left comes through and one on the right does not.
Expr extreme_of_pair(Expr left, Expr right, Aggregator extreme, const Type& type) {
  const auto whole = [&](Expr side) {
    return side.is(Kind::Number) ? expr::fill(side.pool(), type, side.number()) : side;
  };
  if (whole(left).type() != type || whole(right).type() != type || type.dimensions()[0].name <= kPair)
    return {};
  return expr::reduce(expr::concat(whole(left), whole(right), kPair), extreme, {kPair});
}

}  // namespace

Expr vectorize_extremes(Expr value, const Site& /*site*/) {
  if (value.is_scalar() || !value.uses_features()) return {};
  Expr form;
  if (value.is(UnaryOp::Relu)) {
    form = extreme_of_pair(value[0], value.pool().number(0), Aggregator::Max, value.type());
  } else if (value.is(BinaryOp::Max) || value.is(BinaryOp::Min)) {
    form = extreme_of_pair(value[0], value[1], value.is(BinaryOp::Max) ? Aggregator::Max : Aggregator::Min,
                           value.type());
  }
  return form && instruction_for(form).nanoseconds + instruction_for(form[0]).nanoseconds <
                     instruction_for(value).nanoseconds
             ? form
             : Expr();
}

}  // namespace onnx2expr::opt
