#include <array>

#include "opt/forms.hpp"
#include "opt/rules.hpp"
#include "opt/stage/parts.hpp"

namespace onnx2expr::opt {

// W * (rows * d) is (W * rows) * d, which is one product of a matrix and a vector for each document.
Expr with_rows_folded(const Linear& layer, const Site& site) {
  const Expr input = layer.input;
  if (!input.is(BinaryOp::Mul) || !input.uses_document() || !site.may_round()) return {};
  const std::size_t side = input[0].uses_document() ? 1 : 0;
  const Expr rows = input[side];
  const Expr vector = input[1 - side];
  if (rows.when_known() != ir::When::Query || rows.type() == vector.type() ||
      vector.type().names() != layer.summed || !vector.type().is_dense()) {
    return {};
  }
  const Expr plain = sum_product(input, layer.weights, layer.summed);
  const Expr folded = ir::contraction(rows * layer.weights, vector, layer.summed);
  const auto cost = [&](Expr form) {
    return site.target().cost_above(form, std::array{rows, vector}, Pricing::BestOrder);
  };
  return folded.type() == plain.type() && (!rows.type().is_dense() || cost(folded) < cost(plain)) ? folded
                                                                                                  : Expr();
}

Expr fold_query_rows(Expr value, const Site& site) {
  const auto layer = as_linear(value);
  return layer ? with_rows_folded(*layer, site) : Expr();
}

}  // namespace onnx2expr::opt
