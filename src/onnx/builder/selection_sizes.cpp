#include <algorithm>
#include <numeric>

#include "eval/evaluator.hpp"
#include "ir/cell_reader.hpp"
#include "ir/facts.hpp"
#include "ir/walk.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/builder/wide.hpp"
#include "tensor/limits.hpp"

// Two sizes for one length are right too, but then rows move between their slots at run time. So a mask or a
// length that a model computes twice should get the same size.
namespace onnx2expr::graph {
namespace {

using ir::Kind;

bool only_moves_cells(Expr node) {
  if (!node.is(Kind::View) && !node.is(Kind::Rename) && !node.is(Kind::Reduce)) return false;
  const ir::Type& operand = node[0].type();
  if (!operand.is_dense() || operand.cell() != ir::CellType::Float ||
      static_cast<double>(operand.cell_count()) > kExactInFloat)
    return false;
  return !node.is(Kind::Reduce) ||
         (node.is(Aggregator::Sum) && node.type().cell_count() == operand.cell_count());
}

Expr source_of(Expr mask) {
  while (only_moves_cells(mask)) mask = mask[0];
  return mask;
}

/// Where each cell lies in the mask's source.
std::vector<double> offsets_in_source(Expr mask) {
  const Expr source = source_of(mask);
  std::vector<double> offsets(source.type().cell_count());
  std::ranges::iota(offsets, 0);
  if (source == mask) return offsets;
  const Expr numbered = mask.pool().constant(
      source.type(), Tensor::from_doubles(ElementType::Float, source.type().shape(), offsets));
  const auto is_above = [&](Expr node) { return node != source; };
  const auto image = [&](Expr leaf) { return leaf == source ? numbered : leaf; };
  return eval::evaluate(ir::replace_leaves(mask, is_above, image)).to_doubles();
}

std::optional<std::int64_t> selection_with_mask(VariableAxes& axes, Expr mask) {
  for (const std::int64_t size : axes.selections_from(source_of(mask))) {
    const Expr other = axes[size].is_picked;
    if (is_variable(axes[size].parent) || !mask.type().is_dense()) continue;
    if (other == mask || offsets_in_source(other) == offsets_in_source(mask)) return size;
  }
  return std::nullopt;
}

/// One cell of a list of integers, without the steps that only put it there.
Expr bare_cell(const Value& list, std::int64_t offset) {
  Expr cell = ir::CellReader().cell(list.expr(), offset);
  while (cell.is(Kind::Rounding) && list.range().magnitude() <= kExactInFloat) cell = cell[0];
  return cell;
}

std::optional<std::int64_t> selection_with_length(Builder& builder, Expr length) {
  if (const std::optional<std::int64_t> known = builder.axes().selection_of_length(length)) return known;
  const bool is_only_cell = length.is(Kind::Peek) && length[0].type().is_dense() &&
                            length[0].type().cell_count() == 1 && !length[1].uses_features();
  const Expr total = source_of(is_only_cell ? length[0] : length);
  if (!total.is(Kind::Reduce) || !total.is(Aggregator::Sum) || !total[0].type().is_dense() ||
      total.type().cell_count() != 1)
    return std::nullopt;
  if (const std::optional<std::int64_t> known = selection_with_mask(builder.axes(), total[0])) return known;
  const ir::Facts terms = ir::facts_of(total[0]);
  if (!terms.are_whole || terms.range.maybe_nan || !terms.range.is_inside(Range::between(0, 1)))
    return std::nullopt;
  const ir::Type positional = ir::Type::positional(ir::CellType::Float, total[0].type().shape());
  return selection_where(
      reshape(builder.wrap(ElementType::Bool, ir::rename_all(total[0], positional.names())), {-1}));
}

std::int64_t add_selection(const Value& is_picked, const Value& length, bool is_prefix,
                           bool is_open = false) {
  return is_picked.builder().axes().add_selection({.length = length.expr(),
                                                   .parent = is_picked.shape()[0],
                                                   .is_picked = is_picked.compact(),
                                                   .is_prefix = is_prefix,
                                                   .is_open = is_open},
                                                  source_of(is_picked.compact()),
                                                  bare_cell(reshape(length, {1}), 0));
}

std::optional<std::int64_t> size_for(const Value& list, std::int64_t offset) {
  Builder& builder = list.builder();
  const Expr cell = bare_cell(list, offset);
  if (!cell.uses_features()) return as_fixed_sizes(eval::evaluate(cell).to_int64s())[0];
  if (builder.axes().reads_only_lengths(cell)) return sizes_in(builder.wrap(ElementType::Int64, cell))[0];
  if (const std::optional<std::int64_t> known = selection_with_length(builder, cell)) return known;
  const double low = std::max(ir::range_of(cell).low, list.range().low);
  const double high = std::min(ir::range_of(cell).high, list.range().high);
  if (low == high) return static_cast<std::int64_t>(low);
  const bool is_open = high > kMostSlotsForLength;
  if (low < (is_open ? 1 : 0) || low > kMostSlotsForLength) return std::nullopt;
  const Value length = held(builder.wrap(ElementType::Int64, cell, Range::between(low, high)));
  const Value slots = builder.iota(static_cast<std::int64_t>(is_open ? low : high));
  return add_selection(slots < length, length, true, is_open);
}

}  // namespace

std::int64_t selection_where(const Value& is_picked, bool is_prefix) {
  VariableAxes& axes = is_picked.builder().axes();
  const std::int64_t slots = is_picked.shape()[0];
  if (is_picked.empty() || is_picked.uniform() == 1.0) return slots;
  for (const std::int64_t size : axes.selections_from(source_of(is_picked.compact()))) {
    if (axes[size].parent == slots && axes[size].is_picked == is_picked.compact()) return size;
  }
  if (!is_variable(slots) && !is_picked.uniform()) {
    if (const std::optional<std::int64_t> known = selection_with_mask(axes, is_picked.compact()))
      return *known;
  }
  return add_selection(is_picked, sum(is_picked, {0}), is_prefix);
}

std::optional<std::int64_t> selection_counted_by(const Value& length) {
  if (length.is_constant() || !is_held(length)) return std::nullopt;
  return selection_with_length(length.builder(), bare_cell(reshape(length, {1}), 0));
}

Integers bounded_sizes_in(const Value& list) {
  if (list.is_constant() || list.builder().axes().reads_only_lengths(list.expr())) return sizes_in(list);
  if (list.size() > limits::kRank) throw NotConstant{list.expr()};
  // A length that a double does not hold is past every bound.
  const Value plain = for_size(list);
  Integers sizes;
  for (std::int64_t offset = 0; offset < list.size(); ++offset) {
    const std::optional<std::int64_t> size = size_for(plain, offset);
    if (!size) throw NotConstant{list.expr()};
    sizes.push_back(*size);
  }
  return sizes;
}

Value with_fixed_sizes_known(const Value& list) {
  if (!list.builder().axes().has_selections() || list.type() != ElementType::Int64 || list.rank() > 1 ||
      has_variable_axis(list.shape()) || list.size() > limits::kRank || !is_held(list))
    return list;
  std::vector<double> numbers;
  for (std::int64_t offset = 0; offset < list.size(); ++offset) {
    const Expr cell = bare_cell(list, offset);
    if (!cell.is(Kind::Number)) return list;
    numbers.push_back(cell.number());
  }
  return list.builder().constant(list.type(), list.shape(), numbers);
}

}  // namespace onnx2expr::graph
