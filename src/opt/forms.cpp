#include "opt/forms.hpp"

#include <algorithm>
#include <utility>

#include "ir/rounding.hpp"

namespace onnx2expr::opt {

Stage stage_of(Expr value) {
  if (value.uses_document()) return Stage::Document;
  return value.uses_features() ? Stage::Query : Stage::Constant;
}

bool is_cellwise(Expr value) {
  return value.is(Kind::Unary) || value.is(Kind::Binary) || value.is(Kind::In) || value.is(Kind::Map) ||
         value.is(Kind::Join) || value.is(Kind::CellCast);
}

Expr in_cells(Expr value, CellType cell) {
  if (!value.is_scalar() || cell == CellType::Double) return ir::cell_cast(value, cell);
  if (cell == CellType::Float && ir::is_float_valued(value)) return value;
  // Vespa has no cast for scalars, but a tensor of one cell rounds what is put into it.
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

std::optional<Product> as_product(Expr value) {
  if (!value.is(Aggregator::Sum) || !value[0].is(BinaryOp::Mul)) return std::nullopt;
  return Product{value[0][0], value[0][1], value.names()};
}

bool is_contraction(const Product& product) {
  const Type& left = product.left.type();
  const Type& right = product.right.type();
  return outside(product.summed, left).empty() && outside(product.summed, right).empty() &&
         left.cell() == right.cell();
}

Expr sum_product(Expr left, Expr right, const Names& summed) {
  const Expr product = left * right;
  return ir::reduce(product, Aggregator::Sum, within(summed, product.type()));
}

std::optional<Linear> as_linear(Expr value) {
  auto product = as_product(value);
  if (!product || stage_of(product->left) == stage_of(product->right) || !is_contraction(*product))
    return std::nullopt;
  auto& [input, weights, summed] = *product;
  if (stage_of(input) < stage_of(weights)) std::swap(input, weights);
  return Linear{input, weights, std::move(summed)};
}

Expr repeated_part(Expr value) {
  if (!value.is(Kind::Generate) || std::ssize(value[0].free_indices()) == value.type().rank()) return {};
  const Expr body = value[0];
  const CellType cell = value.type().cell();
  if (body.is_closed()) return in_cells(body, cell);
  if (body.is(Kind::Peek) && body[0].is_closed() && body == cell_of(body[0])) {
    if (std::ranges::all_of(body[0].type().dimensions(), [&](const auto& dimension) {
          return value.type().size_of(dimension.name) == dimension.size;
        })) {
      return ir::cell_cast(body[0], cell);
    }
  }
  const Type used = value.type().without(body.free_indices());
  return ir::generate(value.type().without(used.names()), body);
}

Expr cell_of(Expr value) {
  ir::Address address;
  for (const std::string& name : value.type().names()) address.emplace_back(name, value.pool().index(name));
  return ir::peek(value, std::move(address));
}

Expr broadcast(Expr value, const Type& type) {
  if (value.type().rank() == type.rank()) return ir::cell_cast(value, type.cell());
  return ir::generate(type, cell_of(value));
}

Expr slice(Expr value, const std::string& dimension, std::int64_t begin, std::int64_t size) {
  ir::Pool& pool = value.pool();
  const auto first = static_cast<double>(begin);
  if (size == 1) return ir::peek(value, {{dimension, pool.number(first)}});
  ir::Dimensions dimensions = value.type().dimensions();
  ir::Address address;
  for (auto& [name, extent] : dimensions) {
    address.emplace_back(name, name == dimension ? pool.index(name) + first : pool.index(name));
    if (name == dimension) extent = size;
  }
  return ir::generate(Type(value.type().cell(), std::move(dimensions)), ir::peek(value, std::move(address)));
}

Expr concat_all(std::span<const Expr> parts, const std::string& dimension) {
  if (parts.size() == 1) return parts[0];
  const std::size_t half = parts.size() / 2;
  const Expr left = concat_all(parts.first(half), dimension);
  return ir::concat(left, concat_all(parts.subspan(half), dimension), dimension);
}

Expr extreme_of_pair(Expr left, Expr right, Aggregator extreme, const Type& type) {
  // The name sorts first, so that the concat is two block copies and the reduce one vector loop.
  const std::string pair = type.has("A") ? unused_name(type.names()) : "A";
  const auto whole = [&](Expr side) {
    return side.is(Kind::Number) ? ir::fill(side.pool(), type, side.number()) : side;
  };
  return ir::reduce(ir::concat(whole(left), whole(right), pair), extreme, {pair});
}

Expr nan_keeping_extreme(Expr cells, Aggregator extreme, const Names& names) {
  const Expr squares = cells.pool().parameter(1);
  return ir::join(ir::reduce(cells, extreme, names), sum_product(cells, cells, names),
                  ir::if_else(ir::unary(UnaryOp::IsNan, squares), squares, cells.pool().parameter(0)));
}

Expr plain_extreme(Expr value) {
  if (!value.is(Kind::Join) || (!value[0].is(Aggregator::Max) && !value[0].is(Aggregator::Min))) return {};
  const Expr extreme = value[0];
  return value == nan_keeping_extreme(extreme[0], extreme.aggregator(), extreme.names()) ? extreme : Expr();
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
  std::erase_if(names, [&](const std::string& name) { return type.size_of(name) == 1; });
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
