#include "opt/gather.hpp"

#include <algorithm>

#include "opt/forms.hpp"

namespace onnx2expr::opt {

Type Gather::row_type() const {
  Names addressed;
  for (const auto& [name, index] : address) addressed.push_back(name);
  return table.type().without(addressed);
}

Expr Gather::as_generate() const {
  expr::Address cell = address;
  expr::Dimensions dimensions = lookups.dimensions();
  const Type row = row_type();
  for (const expr::Dimension& dimension : row.dimensions()) {
    cell.emplace_back(dimension.name, table.pool().index(dimension.name));
    dimensions.push_back(dimension);
  }
  return expr::generate(Type(table.type().cell(), std::move(dimensions)), expr::peek(table, std::move(cell)));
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
      gather.address.emplace_back(names.emplace_back(taken.emplace_back(unused_name(taken))), indices[axis]);
    }
  }
  gather.table = expr::rename_all(table, names);
  gather.lookups = value.type().without(rows);
  return gather;
}

}  // namespace onnx2expr::opt
