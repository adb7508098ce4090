#include "onnx/builder/rows.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "eval/evaluator.hpp"
#include "ir/walk.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/indexing.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/selected.hpp"
#include "onnx/builder/wide.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::graph {
namespace {

using ir::Kind;

/// Sizes are sums, products and extremes of lengths, which these tell from a number and from a length itself.
constexpr std::array<double, 5> kTrialLengths{1, 2, 37, 1021, 3'000'017};

/// The slices of a dense value at these indices. It lacks the dimensions that they do not use.
Expr moved_cells(Expr cells, const ir::Address& address, const ir::Type& result) {
  ir::Address fixed;
  ir::Renaming renaming;
  ir::Names used;
  bool is_plain = true;
  for (const auto& [name, index] : address) {
    if (!ir::is_formula(index) ||
        std::ranges::any_of(index.free_indices(), std::bind_front(&ir::Type::has_mapped, result)))
      unsupported("it mixes the positions of an axis whose length varies with those of another");
    if (index.is(Kind::Number)) fixed.emplace_back(name, index);
    if (index.is(Kind::Index)) renaming.emplace_back(name, index.name());
    is_plain &=
        index.is(Kind::Number) || (index.is(Kind::Index) && !std::ranges::contains(used, index.name()) &&
                                   result.size_of(index.name()) == cells.type().size_of(name));
    used.append_range(index.free_indices());
  }
  if (is_plain) return ir::rename(ir::peek(cells, std::move(fixed)), renaming);
  const ir::Type type = result.without(result.without(used).names()).with_cell(cells.type().cell());
  if (cells.type().is_dense())
    return ir::view(type, cells, address | std::views::values | std::ranges::to<std::vector>());
  return ir::map_subspaces(
      cells, ir::generate(type, ir::peek(cells.pool().subspace(cells.type().dense_part()), address)));
}

/// The Int64 positions in an axis, from indices that may count from its end.
Value from_the_front(const Value& indices, std::int64_t size) {
  if (!is_variable(size)) return normalize_indices(indices, size);
  Builder& builder = indices.builder();
  builder.axes()[size].is_addressed = true;
  const Value plain = retype(for_index(indices), ElementType::Int64);
  if (plain.is_constant())
    builder.axes().require_rows(
        size, static_cast<std::int64_t>(std::max(-plain.range().low, plain.range().high + 1)));

  // Java fails on a negative label.
  return plain.range().low >= 0 ? plain
                                : select(plain < 0, maximum(plain + size_as_value(builder, size), 0), plain);
}

/// Both have the axis, where `positions` has size 1.
Value picked(const Value& data, const Value& positions, int axis) {
  const Value own = along(data.builder().iota(data.shape()[axis]), axis, data.rank());
  return retype(sum(select(equal(own, positions), data, 0), {axis}), data.type());
}

Value rows_of_table(const Value& table, const Value& indices, int axis, const Shape& shape) {
  const std::string rows = "rows";
  const int rank = static_cast<int>(shape.size());
  const Value safe = normalize_indices(indices, table.size(axis));
  ir::Names names;
  ir::Names units;
  for (int own = 0; own < table.rank(); ++own) {
    names.push_back(own == axis ? rows : ir::axis_name(own < axis ? own : own + indices.rank() - 1, rank));
    if (own != axis && table.size(own) == 1) units.push_back(names.back());
  }
  const Expr cells = ir::reduce(ir::rename_all(table.expr(), names), Aggregator::Sum, units);
  Shape placed = indices.shape();
  placed.resize(rank - axis, 1);
  const Expr keys = aligned(reshape(safe, placed), shape, cell_type(safe.type(), safe.range()));
  const Value result = expanded(table.builder(), table.type(), shape, ir::gather(cells, keys, rows),
                                table.range().hull(Range::between(0, 0)));
  return table.type() == ElementType::String ? result.with_labels(table.labels()) : result;
}

bool is_product(Expr cells) {
  while (cells.is(Kind::Rename)) cells = cells[0];
  return cells.is(Kind::Contraction);
}

}  // namespace

Expr spread(const Value& x, const Integers& axes) {
  Expr cells = x.compact();
  const ir::CellType cell = cell_type(x.type(), x.range());
  for (const std::int64_t axis : normalize_axes(axes, x.rank())) {
    const std::string name = ir::axis_name(static_cast<int>(axis), x.rank());
    const std::int64_t size = x.shape()[axis];
    if (x.builder().axes().is_selection(size)) unsupported("it works along rows that a condition has picked");
    if (size == 1 || cells.type().has(name)) continue;
    Expr ones;
    if (is_variable(size)) {
      ones = ir::cell_cast(ir::rename_all(x.builder().axes()[size].ones, {name}), cell);
    } else {
      ones = ir::fill(cells.pool(), ir::Type(cell, {{name, size}}), 1);
    }
    cells = cells.is_number(1) ? ones : cells * ones;
    x.builder().mark_lossless(cells);
  }
  return cells;
}

Value remap_rows(const Value& x, const Shape& shape, const std::function<Indices(const Indices&)>& source) {
  Builder& builder = x.builder();
  const ir::Type result = ir::Type::positional(ir::CellType::Float, shape);
  Indices indices;
  for (const auto& [name, size] : result.mapped_or_indexed_dimensions())
    indices.push_back(size == 1 ? builder.pool().number(0) : builder.pool().index(name));
  const Indices address = source(indices);

  Expr cells = without_units(x.compact());
  ir::Address dense;
  ir::Address rows;
  // The mapped dimensions go by other names while the indexed ones move.
  ir::Renaming aside;
  ir::Renaming back;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::string name = ir::axis_name(axis, x.rank());
    const Expr index = address[axis];
    const bool is_row = is_variable(x.shape()[axis]);
    const bool stays = index.is(Kind::Index) && result.has_mapped(index.name());
    if (is_row && !stays && !index.is_closed())
      unsupported("it moves rows along an axis whose length varies");
    if (is_row && stays) builder.axes().meet(x.shape()[axis], shape[result.axis_of(index.name())]);
    if (!cells.type().has(name)) continue;
    if (is_row && stays) {
      back.emplace_back(aside.emplace_back(name, "row" + name).second, index.name());
    } else {
      (is_row ? rows : dense).emplace_back(name, index);
    }
  }
  cells = moved_cells(ir::rename(ir::peek(cells, std::move(rows)), aside), dense, result);
  return expanded(builder, x.type(), shape, ir::rename(cells, back), x.range());
}

Value reduce_rows(const Value& x, Aggregator aggregator, const Integers& axes) {
  Builder& builder = x.builder();
  const ElementType type = arithmetic_type(x.type());
  const bool picks = aggregator == Aggregator::Max || aggregator == Aggregator::Min;
  Shape shape = x.shape();
  Shape reduced;
  ir::Names names;
  double count = 1;
  for (const std::int64_t axis : normalize_axes(axes, x.rank())) {
    count *= at_most(reduced.emplace_back(std::exchange(shape[axis], 1)));
    if (reduced.back() != 1) names.push_back(ir::axis_name(static_cast<int>(axis), x.rank()));
  }
  if (aggregator == Aggregator::Avg) {
    // ONNX Runtime gives 0 for the mean of nothing.
    Value terms = builder.scalar(type, 1);
    for (const std::int64_t size : reduced) {
      const Value length = size_as_value(builder, size);
      terms = terms * cast(select(length > 0, length, 1), type);
    }
    return reduce_rows(x, Aggregator::Sum, axes) / terms;
  }
  if (has_selection(x)) return selected::reduce(x, aggregator, axes);
  Range range = picks ? x.range() : Range{};
  if (!is_floating(type) && !picks) {
    range = product_range(x.range(), Range::between(0, count));
    if (aggregator == Aggregator::Prod || range.magnitude() > std::min(kExactInDouble, Range::of(type).high))
      unsupported("its integers may overflow, with so many rows. Cast them to a floating type first");
  }
  if (!is_held(x)) refuse_lost_bits();
  const ElementType own = picks ? x.type() : type;
  const Expr cells = ir::cell_cast(spread(x, axes), cell_type(own, range));
  // ONNX leaves open what becomes of a NaN here, and Vespa has one instruction for the best of many products.
  const bool keeps_nan = picks && range.maybe_nan && !is_product(cells);
  const Expr result = (keeps_nan ? ir::extreme : ir::reduce)(cells, aggregator, names);
  return unless_empty(held(expanded(builder, own, shape, result, range)), reduced,
                      identity_of(aggregator, own));
}

Value unless_empty(const Value& result, const Shape& reduced, double identity) {
  Builder& builder = result.builder();
  VariableAxes& axes = builder.axes();
  Value value = result;
  for (const std::int64_t size : reduced) {
    const auto is_same = [&](std::int64_t kept) {
      return is_variable(kept) && axes.first_of_same(kept) == axes.first_of_same(size);
    };
    if (!is_variable(size) || axes[size].shortest > 0 || std::ranges::any_of(result.shape(), is_same) ||
        (identity == 0 && result.compact().type().is_dense())) {
      continue;
    }
    const Range range = value.range().hull(Range::exactly(identity));
    const Expr cells = ir::cell_cast(value.compact(), cell_type(value.type(), range));
    Expr others = ir::fill(builder.pool(), cells.type().dense_part(), identity);
    for (int axis = 0; axis < value.rank(); ++axis) {
      const std::string name = ir::axis_name(axis, value.rank());
      if (cells.type().has_mapped(name))
        others = ir::cell_cast(ir::rename_all(axes[value.shape()[axis]].ones, {name}), cells.type().cell()) *
                 others;
    }
    const Expr has_rows = ir::binary(ir::BinaryOp::Greater, axes[size].length, 0);
    value = held(value.with_expr(value.type(), ir::if_else(has_rows, cells, others), range));
  }
  return value;
}

Value gather_rows(const Value& data, const Value& indices, int axis) {
  Shape shape = data.shape();
  shape.insert_range(shape.erase(shape.begin() + axis), indices.shape());
  if (!has_variable_axis(data.shape()))
    return moved({data}, [&](const Values& plain) { return rows_of_table(plain[0], indices, axis, shape); });
  VariableAxes& axes = data.builder().axes();
  if (indices.rank() == 1 && is_variable(indices.shape()[0]) && is_held(data)) {
    const std::int64_t size = indices.shape()[0];
    const std::int64_t own = data.shape()[axis];
    if (indices.compact() == axes[size].positions && is_variable(own) &&
        axes.first_of_same(size) == axes.first_of_same(own))
      return data;
  }
  const Value positions = from_the_front(indices, data.shape()[axis]);
  const bool is_one = without_ones(indices.shape()).empty();
  if (is_one && (is_variable(data.shape()[axis]) || positions.is_constant())) {
    const Expr position = positions.is_constant() ? data.builder().pool().number(positions.constant().at(0))
                                                  : reshape(positions, {}).expr();
    return remap(data, shape, [&](Indices index) {
      index.insert(index.erase(index.begin() + axis, index.begin() + axis + indices.rank()), position);
      return index;
    });
  }
  Shape placed = positions.shape();
  placed.resize(shape.size() - axis, 1);
  return picked(unsqueeze(data, axes_between(axis + 1, axis + 1 + indices.rank())),
                reshape(positions, placed), axis);
}

Value gather_elements_of_rows(const Value& data, const Value& indices, int axis) {
  Shape expected = data.shape();
  if (indices.rank() == data.rank()) expected[axis] = indices.shape()[axis];
  const auto meet = std::bind_front(&VariableAxes::meet, &data.builder().axes());
  if (!std::ranges::equal(expected, indices.shape(), meet))
    unsupported("its indices {} cover only a part of its data {}", to_string(indices.shape()),
                to_string(data.shape()));
  return picked(unsqueeze(data, {axis + 1}), unsqueeze(from_the_front(indices, data.shape()[axis]), {axis}),
                axis);
}

Value size_as_value(Builder& builder, std::int64_t size) {
  if (!is_variable(size)) return builder.scalar(ElementType::Int64, static_cast<double>(size));
  const VariableAxis& axis = builder.axes()[size];
  const double slots = at_most(slot_count(builder, size));
  if (!axis.is_open) return builder.wrap(ElementType::Int64, axis.length, Range::between(0, slots));
  return held(builder.wrap(ElementType::Int64, axis.length, Range::between(slots, kExactInDouble)));
}

Integers as_fixed_sizes(Integers numbers) {
  std::ranges::replace_if(numbers, is_variable, kVariableSize + 1);
  return numbers;
}

Integers sizes_in(const Value& list) {
  VariableAxes& axes = list.builder().axes();
  if (list.is_constant() || !axes.reads_only_lengths(list.expr()))
    return as_fixed_sizes(list.constant().to_int64s());
  const Integers variable = axes.sizes();
  const auto length_of = [&](std::int64_t size, double trial) {
    return trial + static_cast<double>(kVariableSize - axes.first_of_same(size));
  };
  std::vector<Tensor> results;
  for (const double trial : kTrialLengths) {
    results.push_back(eval::evaluate(ir::replace_leaves(list.expr(), &Expr::uses_features, [&](Expr leaf) {
      const auto size = std::ranges::find(variable, leaf, [&](std::int64_t own) { return axes[own].length; });
      return size == variable.end() ? leaf : leaf.pool().number(length_of(*size, trial));
    })));
  }
  Integers sizes = as_fixed_sizes(results[0].to_int64s());
  for (std::int64_t cell = 0; cell < std::ssize(sizes); ++cell) {
    const auto at_cell = [&](const Tensor& result) { return result.at(cell); };
    if (std::ranges::count(results, at_cell(results[0]), at_cell) == std::ssize(results)) continue;
    const auto size = std::ranges::find_if(variable, [&](std::int64_t own) {
      return std::ranges::equal(results, kTrialLengths, {}, at_cell, std::bind_front(length_of, own));
    });
    if (size == variable.end()) unsupported("it needs a size that is computed from a length that varies");
    sizes[cell] = *size;
  }
  return sizes;
}

}  // namespace onnx2expr::graph
