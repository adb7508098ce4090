#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {

// W * (rows * d) is (W * rows) * d, which is one product of a matrix and a vector for each document.
Expr fold_query_rows(Expr value, const Site& site) {
  const auto linear = as_linear(value);
  if (!linear || !linear->input.is(BinaryOp::Mul) || !site.may_round()) return {};
  for (std::size_t side = 0; side < 2; ++side) {
    const Expr rows = linear->input[side];
    const Expr vector = linear->input[1 - side];
    if (rows.when_known() != ir::When::Query || rows.type().is_dense() || !vector.uses_document() ||
        !vector.type().is_dense() || vector.type().names() != linear->summed) {
      continue;
    }
    const Expr result = ir::contraction(rows * linear->weights, vector, linear->summed);
    return result.type() == value.type() ? result : Expr();
  }
  return {};
}

}  // namespace onnx2expr::opt
