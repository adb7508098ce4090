#include <algorithm>

#include "ir/facts.hpp"
#include "opt/forms.hpp"
#include "opt/gather.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// The budget for constants: a table may grow to this many cells, and one that is larger may not grow.
constexpr std::int64_t kTableBudget = std::int64_t{1} << 20;

}  // namespace

Expr premultiply_tables(Expr value, const Site& site) {
  const auto linear = as_linear(value);
  if (!linear || !value.uses_document() || !site.is_private(linear->input)) return {};
  const auto gather = as_gather(linear->input);
  const auto product = gather ? gather->times(linear->weights, linear->summed) : std::nullopt;
  if (!product ||
      product->table.type().cell_count() > std::max(kTableBudget, gather->table.type().cell_count()))
    return {};
  // A missed lookup gives zeros, which stay zeros only under finite weights.
  return range_of(linear->weights).is_finite() ? product->as_generate() : Expr();
}

}  // namespace onnx2expr::opt
