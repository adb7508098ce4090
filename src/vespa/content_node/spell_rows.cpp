#include <algorithm>
#include <vector>

#include "eval/evaluator.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {
namespace {

/// A lambda sees no constant, so its weights stand in its text.
constexpr std::int64_t kMostCellsInLambda = 1 << 14;

/// A 1 at one label.
Expr one_at(ir::Pool& pool, const std::string& dimension, const std::string& label, CellType cell) {
  const Expr one = pool.number(1);
  return ir::literal(pool, Type(cell, {{dimension, ir::Dimension::kMapped}}), {&one, 1}, {label});
}

/// Vespa vectorizes a product of rows and a matrix only row by row, or if the matrix is mapped too.
std::vector<Expr> products_with_matrix(Expr product, Expr rows, Expr matrix) {
  const Names& summed = product.names();
  if (!matrix.type().is_dense() || !within(summed, rows.type().mapped_part()).empty()) return {};
  ir::Pool& pool = product.pool();
  const std::string label = unused_name(ir::terms_type(product).names());
  const Expr one = one_at(pool, label, "0", matrix.type().cell());
  Expr mapped = one * matrix;
  std::vector<Expr> forms;
  if (!matrix.uses_features()) {
    const Tensor cells = eval::evaluate(matrix);
    mapped = pool.constant(mapped.type(), cells.reshaped({1, cells.size()}).labelled({"0"}));
    if (cells.size() <= kMostCellsInLambda) {
      const Expr terms = pool.subspace(rows.type().dense_part()) * pool.constant(matrix.type(), cells);
      forms.push_back(ir::map_subspaces(rows, ir::reduce(terms, Aggregator::Sum, summed)));
    }
  }
  forms.push_back(ir::contraction(rows, mapped, united(summed, {label})));
  return forms;
}

}  // namespace

Expr spell_rows(Expr value, const Site& site) {
  if (!ir::meets_mapped(value) || value.operands().empty() || !value.uses_features() ||
      value[0].type().cell() > CellType::Float)
    return {};
  const Type& type = value[0].type();
  std::vector<Expr> forms;
  if (value.is(Aggregator::Sum) && within(value.names(), type.mapped_part()).empty())
    forms.push_back(ir::contraction(value[0], ir::fill(value.pool(), type.without(value.type().names()), 1),
                                    value.names()));
  if (value.is(Kind::Peek) && value[1].is(Kind::Number) && value.names() == type.mapped_part().names() &&
      value.names().size() == 1 && !value.is_scalar()) {
    const std::string label = std::to_string(static_cast<std::int64_t>(value[1].number()));
    forms.push_back(
        ir::contraction(value[0], one_at(value.pool(), value.name(), label, type.cell()), value.names()));
  }
  if (is_matrix_product(value)) {
    const std::size_t side = type.is_dense() ? 1 : 0;
    forms = products_with_matrix(value, value[side], value[1 - side]);
  }
  std::erase_if(forms, [&](Expr form) { return form.type() != value.type(); });
  forms.insert(forms.begin(), value);
  return std::ranges::min(forms, {}, [&](Expr form) {
    return site.target().cost_above(form, inputs_of(value), Pricing::AsWritten);
  });
}

}  // namespace onnx2expr::vespa
