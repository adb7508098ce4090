#include <algorithm>
#include <cmath>

#include "opt/forms.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {
namespace {

bool holds_bytes(Expr weights) {
  const auto is_byte = [](double cell) { return cell >= -128 && cell <= 127 && cell == std::trunc(cell); };
  return weights.is(Kind::Constant) && std::ranges::all_of(weights.value().to_doubles(), is_byte);
}

}  // namespace

Expr narrow_products(Expr value, const Site& site) {
  const auto linear = as_linear(value);
  if (!linear || linear->input.type().rank() != 1 || value.type().rank() != 1 ||
      value.type().cell() != CellType::Float)
    return {};
  const Expr widened = unrenamed(linear->input);
  if (!widened.is(Kind::CellCast) || widened[0].type().cell() != CellType::Int8 ||
      !holds_bytes(unrenamed(linear->weights)))
    return {};

  // Only the inner product has a vector loop for bytes. The extra dimension keeps Vespa from choosing
  // another.
  const Expr rows = ir::rename(linear->weights, {{value.type().names()[0], "j"}, {linear->summed[0], "k"}});
  const Expr bytes =
      ir::cell_cast(rows * ir::fill(value.pool(), Type(CellType::Float, {{"i", 1}}), 1), CellType::Int8);
  const Expr product = sum_product(ir::rename_all(widened[0], {"k"}), bytes, {"i", "k"});
  const bool is_cheaper =
      site.target().cost_of(product, Pricing::AsWritten) < site.target().cost_of(value, Pricing::AsWritten);
  return is_cheaper ? ir::rename_all(product, value.type().names()) : Expr();
}

}  // namespace onnx2expr::vespa
