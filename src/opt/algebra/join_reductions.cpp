#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {

Expr join_reductions(Expr value, const Site& site) {
  if (!value.is(Kind::Reduce) || value[0].type().is_dense() || !site.is_private(value[0])) return {};
  const Expr cells = value[0];
  const auto reduced = [&](Expr other) { return ir::reduce(other, value.aggregator(), value.names()); };
  if (cells.is(Kind::If)) return ir::if_else(cells[0], reduced(cells[1]), reduced(cells[2]));

  // What the query adds to the document's cells.
  if (!cells.is(BinaryOp::Add) || cells[0].type() != cells.type() ||
      cells[1].when_known() >= cells[0].when_known())
    return {};
  const bool picks = value.is(Aggregator::Max) || value.is(Aggregator::Min);
  if (picks && within(value.names(), cells[1].type()).empty() && !value.is_scalar())
    return reduced(cells[0]) + cells[1];
  const bool adds_up =
      value.is(Aggregator::Sum) && cells[0].is(Kind::Reduce) && cells[1].type() == cells.type();
  return adds_up && site.may_round() ? reduced(cells[0]) + reduced(cells[1]) : Expr();
}

}  // namespace onnx2expr::opt
