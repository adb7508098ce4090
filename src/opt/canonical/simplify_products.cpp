#include <algorithm>

#include "opt/forms.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// A balanced concat of 4,096 rows.
constexpr int kDeepestConcat = 12;

/// A sum of rows need not first put them side by side.
Expr summed(Expr terms, const Names& names, int depth) {
  const auto is_whole = [&](Expr part) {
    return part.type().without({terms.name()}) == terms.type().without({terms.name()});
  };
  if (depth == 0 || !terms.is(Kind::Concat) || !std::ranges::contains(names, terms.name()) ||
      !std::ranges::all_of(terms.operands(), is_whole)) {
    return ir::reduce(terms, Aggregator::Sum, within(names, terms.type()));
  }
  const Expr left = summed(terms[0], names, depth - 1);
  return left + summed(terms[1], names, depth - 1);
}

}  // namespace

Expr simplify_products(Expr value, const Site& site) {
  if (value.is(Kind::Contraction) && site.may_round() && value[1].is(Kind::Number) && is_moderate(value[1]))
    return ir::reduce(value[0], Aggregator::Sum, value.names()) * value[1];
  if (!value.is(Aggregator::Sum) && !value.is(Aggregator::Avg)) return {};
  const Expr terms = value[0];
  if (terms.is(BinaryOp::Pow) && terms[1].is_number(2)) {
    return ir::reduce(terms[0] * terms[0], value.aggregator(), value.names());
  }
  if (value.is(Aggregator::Sum) && terms.is(BinaryOp::Mul))
    return ir::contraction(terms[0], terms[1], value.names());
  if (!site.may_round() || !terms.type().is_dense()) return {};
  // Vespa vectorizes a sum where it does not a mean.
  if (value.is(Aggregator::Avg) && (!value.is_scalar() || terms.is(BinaryOp::Mul))) {
    const std::int64_t count = terms.type().cell_count() / value.type().cell_count();
    return ir::reduce(terms, Aggregator::Sum, value.names()) / static_cast<double>(count);
  }

  const bool sums_parts = value.is(Aggregator::Sum) && terms.is(Kind::Concat) && site.is_private(terms);
  return sums_parts && !value.is_scalar() ? summed(terms, value.names(), kDeepestConcat) : Expr();
}

}  // namespace onnx2expr::opt
