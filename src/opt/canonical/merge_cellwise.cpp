#include "opt/rules.hpp"
#include "opt/stage/parts.hpp"

namespace onnx2expr::opt {

Expr merge_cellwise(Expr value, const Site& site) {
  if (!value.is(Kind::Concat)) return {};
  const Expr step = value[0];
  const bool is_one_function = step.is(Kind::Unary)
                                   ? value[1].is(step.unary_op())
                                   : step.is(Kind::Compound) && value[1].is(step.compound_op());
  if (!is_one_function) return {};
  // A sum of the parts needs no concat at all.
  if (site.is_summed()) return {};
  for (const Expr half : value.operands()) {
    const bool fills_its_side =
        half[0].type().without({value.name()}) == value.type().without({value.name()}) && !half.is_scalar() &&
        half[0].type().cell() == value.type().cell();
    if (!fills_its_side || !half.uses_document() || !site.is_private(half)) return {};
  }
  const Expr inputs = ir::concat(value[0][0], value[1][0], value.name());
  // `split_cellwise` would take that apart again.
  return mixes_query_and_document(inputs) ? Expr() : with_inputs(step, {&inputs, 1});
}

}  // namespace onnx2expr::opt
