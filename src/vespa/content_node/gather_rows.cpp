#include <algorithm>

#include "ir/facts.hpp"
#include "ir/rounding.hpp"
#include "opt/forms.hpp"
#include "opt/gather.hpp"
#include "vespa/content_node/cost.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {
namespace {

/// Each lookup is written out, so the text grows with their number.
constexpr std::int64_t kMostLookups = 1024;
constexpr std::int64_t kLargestOneHotTable = 64;

/// The row at each position of the lookups that are not yet `fixed`, in row-major order.
void append_rows(const Gather& gather, ir::Address& fixed, std::vector<Expr>& rows) {
  if (std::ssize(fixed) == gather.lookups.rank()) {
    ir::Address address = gather.address;
    for (auto& [name, index] : address) index = ir::substitute_indices(index, fixed);
    return rows.push_back(ir::peek(gather.table, std::move(address)));
  }
  const auto& [name, size] = gather.lookups.dimensions()[fixed.size()];
  for (std::int64_t position = 0; position < size; ++position) {
    fixed.emplace_back(name, gather.table.pool().number(static_cast<double>(position)));
    append_rows(gather, fixed, rows);
    fixed.pop_back();
  }
}

Expr stacked(std::span<const Expr> rows, std::span<const ir::Dimension> dimensions) {
  if (dimensions.empty()) return rows[0];
  const std::size_t group = rows.size() / dimensions[0].size;
  std::vector<Expr> parts;
  for (std::size_t first = 0; first < rows.size(); first += group)
    parts.push_back(stacked(rows.subspan(first, group), dimensions.subspan(1)));
  return concat_all(parts, dimensions[0].name);
}

Expr by_slices(const Gather& gather, const Type& type) {
  if (gather.lookups.cell_count() > kMostLookups) return {};
  ir::Address fixed;
  std::vector<Expr> rows;
  append_rows(gather, fixed, rows);
  return rows[0].is_scalar() ? ir::literal(type, rows) : stacked(rows, gather.lookups.dimensions());
}

/// For a table of few rows, such as BERT's token types.
Expr by_one_hot(const Gather& gather) {
  const auto& [name, index] = gather.address[0];
  const std::int64_t size = gather.table.type().size_of(name);
  if (gather.address.size() > 1 || size > kLargestOneHotTable ||
      gather.table.type().cell() > CellType::Float || gather.table.uses_features() ||
      !range_of(gather.table).is_finite()) {
    return {};
  }
  ir::Pool& pool = index.pool();
  // An index is a whole number, and a float holds all that are in range.
  const Expr positions = ir::generate(gather.lookups.with_cell(CellType::Double), without_rounding(index));
  const Expr own = ir::generate(Type(CellType::Double, {{name, size}}), pool.index(name));
  // A peek cuts its index toward zero.
  const Expr whole = ir::unary(UnaryOp::Floor, ir::unary(UnaryOp::Fabs, pool.parameter(0)));
  const Expr hit = ir::binary(BinaryOp::Equal, whole, pool.parameter(1)) *
                   ir::binary(BinaryOp::Greater, pool.parameter(0), -1);
  return sum_product(ir::cell_cast(ir::join(positions, own, hit), gather.table.type().cell()), gather.table,
                     {name});
}

}  // namespace

Expr gather_rows(Expr value, const Site& site) {
  const auto gather = as_gather(value);
  if (!gather) return {};
  const std::vector<Expr> known = inputs_of(value);
  Expr best = value;
  double lowest = site.target().cost_above(value, known);
  const auto consider = [&](Expr form, double cost) {
    if (cost >= lowest) return;
    best = form;
    lowest = cost;
  };
  const double slices = row_lookup_cost(gather->lookups.cell_count(), gather->row_type()) *
                        site.target().runs_per_document(value);
  if (const Expr form = slices < lowest ? by_slices(*gather, value.type()) : Expr()) consider(form, slices);
  if (const Expr form = by_one_hot(*gather); form && form.is(Kind::Contraction)) {
    consider(form, site.target().least_cost(form) + site.target().cost_above(form[0], known));
  }
  return best;
}

}  // namespace onnx2expr::vespa
