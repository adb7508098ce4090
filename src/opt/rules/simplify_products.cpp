#include "opt/bounds.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {

Expr simplify_products(Expr value, const Site& site) {
  if (!value.is(Aggregator::Sum) && !value.is(Aggregator::Avg)) return {};
  const Expr terms = value[0];
  if (terms.is(BinaryOp::Pow) && terms[1].is_number(2)) {
    return expr::reduce(terms[0] * terms[0], value.aggregator(), value.names());
  }
  if (!terms.is(BinaryOp::Mul) || !site.may_round() || !site.is_private(terms)) return {};
  if (value.is(Aggregator::Avg)) {
    const std::int64_t count = terms.type().cell_count() / value.type().cell_count();
    return expr::reduce(terms, Aggregator::Sum, value.names()) / static_cast<double>(count);
  }

  for (const int side : {0, 1}) {
    const Expr scale = terms[side];
    const Expr other = terms[1 - side];
    if (!scale.is(Kind::Number) || !is_moderate(scale)) continue;
    return expr::reduce(other, Aggregator::Sum, value.names()) * scale;
  }
  return {};
}

}  // namespace onnx2expr::opt
