#include <algorithm>

#include "opt/bounds.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {

namespace {

Expr summed(Expr terms, const Names& names, int depth) {
  const auto is_whole = [&](Expr part) {
    return part.type().without({terms.name()}) == terms.type().without({terms.name()});
  };
  if (depth == 0 || !terms.is(Kind::Concat) || !std::ranges::contains(names, terms.name()) ||
      !std::ranges::all_of(terms.operands(), is_whole)) {
    return expr::reduce(terms, Aggregator::Sum, within(names, terms.type()));
  }
  const Expr left = summed(terms[0], names, depth - 1);
  return left + summed(terms[1], names, depth - 1);
}

/// A sum of rows need not first put them side by side.
Expr by_parts(Expr value) { return value.is_scalar() ? Expr() : summed(value[0], value.names(), 12); }

}  // namespace

Expr simplify_products(Expr value, const Site& site) {
  if (!value.is(Aggregator::Sum) && !value.is(Aggregator::Avg)) return {};
  const Expr terms = value[0];
  if (terms.is(BinaryOp::Pow) && terms[1].is_number(2)) {
    return expr::reduce(terms[0] * terms[0], value.aggregator(), value.names());
  }
  if (!site.may_round()) return {};
  // Vespa vectorizes a sum where it does not a mean.
  if (value.is(Aggregator::Avg) && (!value.is_scalar() || terms.is(BinaryOp::Mul))) {
    const std::int64_t count = terms.type().cell_count() / value.type().cell_count();
    return expr::reduce(terms, Aggregator::Sum, value.names()) / static_cast<double>(count);
  }

  if (!site.is_private(terms) || value.is(Aggregator::Avg)) return {};
  if (terms.is(Kind::Concat)) return by_parts(value);
  if (!terms.is(BinaryOp::Mul)) return {};
  for (const int side : {0, 1}) {
    const Expr scale = terms[side];
    const Expr other = terms[1 - side];
    if (!scale.is(Kind::Number) || !is_moderate(scale)) continue;
    return expr::reduce(other, Aggregator::Sum, value.names()) * scale;
  }
  return {};
}

}  // namespace onnx2expr::opt
