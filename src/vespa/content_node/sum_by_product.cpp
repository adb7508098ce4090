#include "vespa/content_node/cost.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {

// Vespa adds up a row cell by cell, and takes a dot product with it in vectors.
Expr sum_by_product(Expr value, const Site& site) {
  const bool is_sum_of_rows =
      value.is(Aggregator::Sum) || (value.is(Kind::Contraction) && !product_instruction(value));
  if (!is_sum_of_rows || !value.uses_document() || value.type().cell() != CellType::Float) return {};
  const Expr terms = value.is(Kind::Contraction) ? value[0] * value[1] : value[0];
  if (terms.type().cell() != CellType::Float) return {};
  const Expr ones = ir::fill(value.pool(), terms.type().without(value.type().names()), 1);
  const Expr form = ir::contraction(terms, ones, value.names());
  const auto cost = [&](Expr written) {
    return site.target().cost_above(written, value.operands(), Pricing::AsWritten);
  };
  return cost(form) < cost(value) ? form : Expr();
}

}  // namespace onnx2expr::vespa
