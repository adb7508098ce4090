#include "opt/forms.hpp"

#include <algorithm>
#include <utility>

#include "ir/rounding.hpp"

namespace onnx2expr::opt {

bool is_cellwise(Expr value) {
  return value.is(Kind::Unary) || value.is(Kind::Binary) || value.is(Kind::In) || value.is(Kind::Map) ||
         value.is(Kind::Join) || value.is(Kind::CellCast) || value.is(Kind::Compound);
}

bool has_several_steps(Expr value) {
  return value.is(Kind::Extreme) || value.is(Kind::Softmax) || value.is(Kind::Compound) ||
         value.is(Kind::Lookup);
}

Expr in_cells(Expr value, CellType cell) {
  if (!value.is_scalar() || cell == CellType::Double) return ir::cell_cast(value, cell);
  if (cell == CellType::Float) return ir::round_to_float(value);
  // A tensor of one cell rounds what is put into it.
  const Expr stored = ir::literal(Type(cell, {{"k", 1}}), {&value, 1});
  if (stored.is(Kind::Constant)) return value.pool().number(stored.value().at(0));
  return ir::peek(stored, {{"k", value.pool().number(0)}});
}

Expr cellwise_on(Expr value, std::vector<Expr> inputs, Need need) {
  const CellType cell = value.type().cell();
  if (value.is(Kind::CellCast)) return in_cells(inputs[0], cell);
  if (cell == CellType::Double) {
    // The input that made the result double may have become a scalar, which never widens a tensor.
    const bool has_double = std::ranges::any_of(
        inputs, [](Expr input) { return !input.is_scalar() && input.type().cell() == CellType::Double; });
    for (Expr& input : inputs) input = has_double ? input : ir::cell_cast(input, cell);
    return with_inputs(value, inputs);
  }
  if (!std::ranges::all_of(inputs, &Expr::is_scalar)) return with_inputs(value, inputs);
  // Beside a float tensor, a scalar was rounded first.
  for (std::size_t i = 0; i < inputs.size() && !value.is(Kind::In); ++i) {
    if (value[i].is_scalar()) inputs[i] = in_cells(inputs[i], cell);
  }
  const Expr result = with_inputs(value, inputs);
  return need == Need::Exact || result.is(Kind::Number) ? in_cells(result, cell) : result;
}

bool is_sum(Expr value) { return value.is(BinaryOp::Add) || value.is(BinaryOp::Sub); }

bool is_matrix_product(Expr value) {
  return value.is(Kind::Contraction) && outside(value.names(), value[0].type()).empty() &&
         outside(value.names(), value[1].type()).empty() && value[0].type().cell() == value[1].type().cell();
}

Expr sum_product(Expr left, Expr right, const Names& summed) {
  return ir::contraction(left, right, within(summed, ir::join_type(left.type(), right.type())));
}

std::optional<Linear> as_linear(Expr value) {
  if (!is_matrix_product(value) || value[0].when_known() == value[1].when_known()) return std::nullopt;
  const std::size_t input = value[0].when_known() > value[1].when_known() ? 0 : 1;
  return Linear{value[input], value[1 - input], value.names()};
}

Expr repeated_part(Expr value) {
  if (!value.is(Kind::Generate) && !value.is(Kind::View)) return {};
  Names used;
  for (const Expr operand : value.operands()) used = united(used, operand.free_indices());
  if (std::ssize(used) == value.type().rank()) return {};
  if (used.empty()) return in_cells(value[0], value.type().cell());
  const Type type = value.type().without(value.type().without(used).names());
  if (value.is(Kind::Generate)) return ir::generate(type, value[0]);
  const std::span<const Expr> indices = value.operands().subspan(1);
  const bool is_whole =
      type == value[0].type() && std::ranges::equal(indices, ir::indices_of(value.pool(), type));
  return is_whole ? value[0] : ir::view(type, value[0], indices);
}

Expr broadcast(Expr value, const Type& type) {
  const Expr cells = ir::cell_cast(value, type.cell());
  return value.type().rank() == type.rank()
             ? cells
             : ir::view(type, cells, ir::indices_of(value.pool(), value.type()));
}

Expr read_along(Expr value, const std::string& dimension, std::int64_t size, Expr index) {
  const int axis = value.type().axis_of(dimension);
  ir::Dimensions dimensions = value.type().dimensions();
  std::vector<Expr> indices = ir::indices_of(value.pool(), value.type());
  dimensions[axis].size = size;
  indices[axis] = index;
  return ir::view(Type(value.type().cell(), std::move(dimensions)), value, indices);
}

Expr slice(Expr value, const std::string& dimension, std::int64_t begin, std::int64_t size) {
  const Expr first = value.pool().number(static_cast<double>(begin));
  if (size == 1) return ir::peek(value, {{dimension, first}});
  return read_along(value, dimension, size, value.pool().index(dimension) + first);
}

Expr concat_all(std::span<const Expr> parts, const std::string& dimension) {
  if (parts.size() == 1) return parts[0];
  const std::size_t half = parts.size() / 2;
  const Expr left = concat_all(parts.first(half), dimension);
  return ir::concat(left, concat_all(parts.subspan(half), dimension), dimension);
}

bool keeps_order(Expr rename) {
  const auto is_in_order = [&](const Type& part) {
    return std::ranges::is_sorted(within(rename.names(), part));
  };
  return is_in_order(rename.type().mapped_part()) && is_in_order(rename.type().dense_part());
}

Expr unrenamed(Expr value) {
  while (value.is(Kind::Rename)) value = value[0];
  return value;
}

std::string unused_name(const Names& taken) {
  std::string name = "k";
  for (int suffix = 0; std::ranges::contains(taken, name); ++suffix) name = "k" + std::to_string(suffix);
  return name;
}

std::string take_unused_name(Names& taken) { return taken.emplace_back(unused_name(taken)); }

Names moving_names(const Type& type) {
  Names names = type.names();
  std::erase_if(names,
                [&](const std::string& name) { return !type.has_mapped(name) && type.size_of(name) == 1; });
  return names;
}

Names within(const Names& names, const Type& type) {
  Names kept = names;
  std::erase_if(kept, [&](const std::string& name) { return !type.has(name); });
  return kept;
}

Names outside(const Names& names, const Type& type) {
  Names kept = names;
  std::erase_if(kept, [&](const std::string& name) { return type.has(name); });
  return kept;
}

Names united(Names first, const Names& second) {
  for (const std::string& name : second) {
    if (!std::ranges::contains(first, name)) first.push_back(name);
  }
  return first;
}

}  // namespace onnx2expr::opt
