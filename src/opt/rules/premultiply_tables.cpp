#include <algorithm>
#include <utility>

#include "opt/bounds.hpp"
#include "opt/forms.hpp"
#include "opt/gather.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// The budget for constants: a table may grow to this many cells, and one that is larger may not grow.
constexpr std::int64_t kTableBudget = std::int64_t{1} << 20;
/// Keeps the product quick to compute when compiling.
constexpr double kMostMultiplications = 2e9;

}  // namespace

Expr premultiply_tables(Expr value, const Site& site) {
  const auto linear = as_linear(value);
  if (!linear || !value.uses_document() || linear->weights.uses_features() || !site.is_private(linear->input))
    return {};
  auto gather = as_gather(linear->input);
  if (!gather || gather->table.uses_features() ||
      !within(gather->lookups.names(), linear->weights.type()).empty())
    return {};
  // A missed lookup gives zeros, which stay zeros only under finite weights.
  if (!bounds_of(linear->weights).is_finite()) return {};

  Names taken = united(value[0].type().names(), gather->table.type().names());
  for (auto& [name, index] : gather->address) {
    const std::string fresh = taken.emplace_back(unused_name(taken));
    gather->table = expr::rename(gather->table, {{std::exchange(name, fresh), fresh}});
  }
  const Expr table = sum_product(gather->table, linear->weights, linear->summed);
  if (table.type().cell_count() > std::max(kTableBudget, gather->table.type().cell_count()) ||
      static_cast<double>(table[0].type().cell_count()) > kMostMultiplications) {
    return {};
  }
  gather->table = table;
  return gather->as_generate();
}

}  // namespace onnx2expr::opt
