#include "opt/gather.hpp"

#include <algorithm>
#include <utility>

#include "opt/forms.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::int64_t kMostMultiplications = 2'000'000'000;

}  // namespace

Type Gather::row_type() const {
  Names addressed;
  for (const auto& [name, index] : address) addressed.push_back(name);
  return table.type().without(addressed);
}

Expr Gather::as_generate() const {
  ir::Address cell = address;
  ir::Dimensions dimensions = lookups.dimensions();
  const Type row = row_type();
  for (const ir::Dimension& dimension : row.dimensions()) {
    cell.emplace_back(dimension.name, table.pool().index(dimension.name));
    dimensions.push_back(dimension);
  }
  return ir::generate(Type(table.type().cell(), std::move(dimensions)), ir::peek(table, std::move(cell)));
}

std::optional<Gather> Gather::times(Expr weights, const Names& summed) const {
  if (table.uses_features() || weights.uses_features() || !within(lookups.names(), weights.type()).empty())
    return std::nullopt;
  Gather result = *this;
  Names taken = united(united(lookups.names(), weights.type().names()), table.type().names());
  for (auto& [name, index] : result.address) {
    const std::string fresh = take_unused_name(taken);
    result.table = ir::rename(result.table, {{std::exchange(name, fresh), fresh}});
  }
  if (ir::join_type(result.table.type(), weights.type()).cell_count() > kMostMultiplications)
    return std::nullopt;
  result.table = sum_product(result.table, weights, summed);
  return result;
}

std::optional<Gather> as_gather(Expr value) {
  if (!value.is(Kind::Generate) || !value[0].is(Kind::Peek) || has_open_tensors(value)) return std::nullopt;
  const Expr peek = value[0];
  const Expr table = peek[0];
  const std::span<const Expr> indices = peek.operands().subspan(1);
  const bool is_repeated = std::ssize(peek.free_indices()) < value.type().rank();
  if (is_repeated || table.type().cell() != value.type().cell() ||
      std::ranges::none_of(indices, &Expr::uses_features))
    return std::nullopt;

  const auto is_row_dimension = [&](std::size_t axis) {
    const Expr index = indices[axis];
    const auto uses_it = [&](Expr other) {
      return std::ranges::contains(other.free_indices(), index.name());
    };
    return index.is(Kind::Index) && std::ranges::count_if(indices, uses_it) == 1 &&
           value.type().size_of(index.name()) == table.type().dimensions()[axis].size;
  };
  Gather gather;
  Names names;
  Names rows;
  Names taken = value.type().names();
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (is_row_dimension(axis)) {
      rows.push_back(names.emplace_back(indices[axis].name()));
    } else {
      gather.address.emplace_back(names.emplace_back(take_unused_name(taken)), indices[axis]);
    }
  }
  gather.table = ir::rename_all(table, names);
  gather.lookups = value.type().without(rows);
  return gather;
}

}  // namespace onnx2expr::opt
