#include "eval/mapped/translation.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval::mapped {
namespace {

using ir::Aggregator;
using ir::BinaryOp;
using ir::CellType;
using ir::Expr;
using ir::Kind;
using Field = Table::Field;

Expr cut_toward_zero(Expr number) {
  return if_else(binary(BinaryOp::Less, number, 0), unary(ir::UnaryOp::Ceil, number),
                 unary(ir::UnaryOp::Floor, number));
}

Expr renamed_where_present(Expr cells, ir::Renaming renaming) {
  std::erase_if(renaming, [&](const auto& pair) { return !cells.type().has(pair.first); });
  return rename(cells, renaming);
}

}  // namespace

Translation::Translation(Source& source, std::span<const Extent> extents)
    : source_(source), extents_(extents) {}

Rows Translation::translate(Expr root) {
  for (const Expr node : ir::postorder({&root, 1}, [&](Expr node) { return !images_.contains(node); })) {
    if (images_.contains(node)) continue;
    const auto is_dense = [](Expr value) { return value.type().is_dense(); };
    if (is_dense(node) && std::ranges::all_of(node.operands(), is_dense)) {
      std::vector<Expr> operands;
      for (const Expr operand : node.operands()) operands.push_back(images_.at(operand).cells);
      images_[node] = {copied(*pool_, node, operands)};
      continue;
    }
    std::vector<Rows> operands;
    for (const Expr operand : node.operands()) operands.push_back(images_.at(operand));
    Rows value = translate_node(node, std::move(operands));
    // Once rounded, narrow cells are kept as floats, as the kernels keep them.
    value.cells = cell_cast(value.cells, ir::decay(node.type().cell()));
    if (is_dense(node)) value = {zeroed(value.cells, value.masks)};
    images_[node] = std::move(value);
  }
  return images_.at(root);
}

Rows Translation::translate_node(Expr node, std::vector<Rows> operands) {
  const CellType cell = node.type().cell();
  const auto cellwise = [&](Rows value) {
    std::vector<Expr> cells;
    for (const Rows& operand : operands) cells.push_back(operand.cells);
    value.cells = with_operands(node, cells);
    return value;
  };
  switch (node.kind()) {
    case Kind::Feature: return input(node);
    case Kind::Constant: return constant(node);
    case Kind::Literal: return literal(node, operands);
    case Kind::Binary:
    case Kind::Join: return cellwise(meet(operands[0], operands[1]));
    case Kind::Concat: {
      Rows value = cellwise(meet(operands[0], operands[1]));
      value.cells = cell_cast(value.cells, cell);
      return value;
    }
    case Kind::Merge: return merged(operands[0], operands[1], operands[2].cells);
    case Kind::If: return chosen(operands[0].cells, operands[1], operands[2]);
    case Kind::Reduce:
      if (node.is(Aggregator::Count)) return counted(operands[0], node.names());
      return reduced(operands[0], node.aggregator(), node.names());
    case Kind::Rename: return renamed(node, operands[0]);
    case Kind::CellOrder: return ordered(operands[0], node.aggregator());
    case Kind::Subspaces:
      operands[0].cells = each_row(operands[0], operands[1].cells, ir::decay(cell));
      return operands[0];
    case Kind::Filter: {
      const Expr body = operands[1].cells;
      const Expr is_kept = binary(BinaryOp::NotEqual, reduce(body, Aggregator::Sum, body.type().names()), 0);
      add_mask(operands[0].masks, each_row(operands[0], is_kept, CellType::Float));
      return operands[0];
    }
    case Kind::Peek: {
      ir::Address address;
      for (const std::string& name : node.names())
        address.emplace_back(name, operands[address.size() + 1].cells);
      return peeked(operands[0], std::move(address));
    }
    default: return cellwise(operands[0]);
  }
}

ir::Dimensions Translation::axes_of(const Rows& value) const {
  ir::Dimensions axes;
  for (const Factor& factor : value.factors) axes.push_back(axis_of(factor));
  return axes;
}

ir::Type Translation::leaf_type(Expr leaf, const Factor& factor) const {
  ir::Dimensions dimensions = leaf.type().dense_part().dimensions();
  dimensions.push_back(axis_of(factor));
  return {leaf.type().cell(), std::move(dimensions)};
}

Rows Translation::input(Expr feature) {
  const std::vector<ir::Input>& inputs = source_.program.inputs;
  const auto given = std::ranges::find_if(
      inputs, [&](const ir::Input& each) { return std::ranges::contains(each.features, feature); });
  if (given == inputs.end()) fail(ErrorKind::BadData, "no input gives a value for {}", feature.name());
  const ir::Type labels = feature.type().mapped_part();
  const Factor factor{source_.steps.input(given - inputs.begin(), labels.rank(), feature.uses_document()),
                      labels.names()};
  const Expr padded = inputs_[factor.rows] = pool_->feature(feature.name(), leaf_type(feature, factor));
  const Expr cells = cell_cast(padded, ir::decay(feature.type().cell()));
  zero_outside_[cells] = {exists(factor)};
  return {cells, {factor}};
}

Rows Translation::constant(Expr node) {
  const ir::Type labels = node.type().mapped_part();
  const Factor factor{source_.steps.constant(node.value(), labels.rank()), labels.names()};
  const ir::Type type = leaf_type(node, factor).with_cell(ir::decay(labels.cell()));
  if (extents_.empty() || node.value().size() == 0) return {fill(*pool_, type, 0), {factor}};
  const auto [cells, is_new] = source_.constant_cells.try_emplace(node);
  if (is_new) cells->second = node.value().cast(element_type(type.cell()));
  return {pool_->constant(type, cells->second), {factor}};
}

Rows Translation::literal(Expr node, std::span<const Rows> cells) {
  const ir::Type labels = node.type().mapped_part();
  const Tensor rows(ElementType::Float, {std::ssize(node.names()) / labels.rank(), 0});
  const Factor factor{source_.steps.constant(rows.labelled(node.names()), labels.rank()), labels.names()};
  const ir::Type type = leaf_type(node, factor);
  std::vector<Expr> scalars;
  for (const Rows& cell : cells.first(static_cast<std::size_t>(type.cell_count())))
    scalars.push_back(cell.cells);
  return {ir::literal(type, scalars), {factor}};
}

Expr Translation::table(StepId step, Field field, const Factor& along, int round) {
  const Table table{step, field, along.rows, round};
  const auto has_huge_rows = [](Extent each) {
    return static_cast<double>(each.capacity) > ir::kLargestWholeFloat;
  };
  const bool needs_doubles =
      field == Field::Numbers || (field != Field::Exists && std::ranges::any_of(extents_, has_huge_rows));
  const ir::Type type(needs_doubles ? CellType::Double : CellType::Float,
                      {{"#", extent(along.rows).capacity}});
  Expr cells;
  if (extents_.empty() || source_.constant_outcomes[step] == nullptr) {
    cells = tables_[table] = pool_->feature(text("#{} {} {}", step, static_cast<int>(field), round), type);
  } else {
    Tensor& known = source_.constant_tables[table];
    if (known.size() == 0 || known.element_type() != element_type(type.cell())) {
      known = Tensor(element_type(type.cell()), type.shape());
      needs_doubles ? fill_table(table, source_.constant_outcomes, known.mutable_cells<double>())
                    : fill_table(table, source_.constant_outcomes, known.mutable_cells<float>());
    }
    cells = pool_->constant(type, known);
  }
  return rename_all(cells, {along.axis()});
}

Expr Translation::exists(const Factor& factor) {
  const Outcome* known = extents_.empty() ? nullptr : source_.constant_outcomes[factor.rows];
  return known != nullptr && known->rows > 0 ? pool_->number(1) : table(factor.rows, Field::Exists, factor);
}

Expr Translation::presence(const Rows& value) {
  Masks masks = value.masks;
  for (const Factor& factor : value.factors) add_mask(masks, exists(factor));
  return spread_over(all_of(*pool_, masks), ir::Type(CellType::Float, axes_of(value)));
}

Expr Translation::zeroed(Expr cells, const Masks& masks) {
  Masks needed = masks;
  std::erase_if(needed, [&](Expr mask) { return std::ranges::contains(zero_outside_[cells], mask); });
  const Expr result = masked(cells, all_of(*pool_, needed), 0);
  needed.append_range(zero_outside_[cells]);
  zero_outside_[result] = std::move(needed);
  return result;
}

Expr Translation::with_names(Expr cells, const ir::Renaming& renaming) {
  const auto renamed_with_zeros = [&](Expr part) {
    const Expr result = renamed_where_present(part, renaming);
    for (const Expr mask : Masks(zero_outside_[part]))
      add_mask(zero_outside_[result], renamed_where_present(mask, renaming));
    return result;
  };
  return cells.is(BinaryOp::Mul) ? renamed_with_zeros(cells[0]) * renamed_with_zeros(cells[1])
                                 : renamed_with_zeros(cells);
}

Rows Translation::renamed(Expr node, Rows value) {
  const ir::Type& before = node[0].type();
  ir::Renaming renaming;
  for (const std::string& name : before.dense_part().names())
    renaming.emplace_back(name, node.names()[before.axis_of(name)]);
  for (Factor& factor : value.factors) {
    const std::string axis = factor.axis();
    for (std::string& name : factor.names) name = node.names()[before.axis_of(name)];
    renaming.emplace_back(axis, factor.axis());
  }
  value.cells = with_names(value.cells, renaming);
  for (Expr& mask : value.masks) mask = with_names(mask, renaming);
  return value;
}

Rows Translation::ordered(Rows value, Aggregator first) {
  // A NaN ranks last. The second order puts the missing rows behind the real NaNs too.
  const Expr is_present = presence(value);
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Expr ranks = cell_order(masked(value.cells, is_present, nan), first);
  value.cells = cell_order(masked(ranks, is_present, nan), Aggregator::Min);
  return value;
}

Expr Translation::each_row(const Rows& value, Expr body, CellType cell) {
  return for_each_row(value.cells, axes_of(value), body, cell, text("${}.", generates_++));
}

Rows Translation::peeked(Rows value, ir::Address address) {
  ir::Address positions;
  for (const auto& [name, index] : address) {
    if (value.cells.type().has(name)) {
      positions.emplace_back(name, index);
    } else {
      value = at_label(std::move(value), name, index);
    }
  }
  // Past the end of an indexed dimension there are no rows.
  for (const auto& [name, index] : value.factors.empty() ? ir::Address() : positions) {
    const auto size = static_cast<double>(value.cells.type().size_of(name));
    add_mask(value.masks, binary(BinaryOp::Greater, index, -1) * binary(BinaryOp::Less, index, size));
  }
  value.cells = peek(value.cells, std::move(positions));
  return value;
}

Rows Translation::at_label(Rows value, const std::string& name, Expr index) {
  const auto found = std::ranges::find_if(
      value.factors, [&](const Factor& each) { return std::ranges::contains(each.names, name); });
  if (found->names.size() > 1) {
    const auto column = static_cast<int>(std::ranges::find(found->names, name) - found->names.begin());
    const Expr numbers = table(source_.steps.numbers(found->rows, column), Field::Numbers, *found);
    add_mask(value.masks, as_mask(binary(BinaryOp::Equal, numbers, cut_toward_zero(index))));
    return reduced(std::move(value), Aggregator::Sum, {name});
  }
  const Factor factor = std::move(*found);
  value.factors.erase(found);
  const ir::Address row{{factor.axis(), row_of(factor, index)}};
  const Expr is_real = exists(factor);
  const Expr is_found = peek(spread_over(is_real, ir::Type(CellType::Float, {axis_of(factor)})), row);
  const bool has_zeros = is_real.is_number(1) || std::ranges::contains(zero_outside_[value.cells], is_real);
  for (Expr& mask : value.masks) mask = mask.type().has(factor.axis()) ? peek(mask, row) : mask;
  add_mask(value.masks, is_found);
  value.cells = peek(value.cells, row);
  if (has_zeros) add_mask(zero_outside_[value.cells], is_found);
  return value;
}

/// A binary search, unless the labels are the positions. Where there is no such row, it gives one that does
/// not exist.
Expr Translation::row_of(const Factor& factor, Expr number) {
  const StepId sorted = source_.steps.sorted(factor.rows);
  if (extent(sorted).rounds == 0) return number;
  const Expr whole = cut_toward_zero(number);
  const auto read = [&](Field field, Expr at) {
    return peek(table(sorted, field, factor), {{factor.axis(), at}});
  };
  const auto capacity = static_cast<std::uint64_t>(extent(factor.rows).capacity);
  Expr position = pool_->number(0);
  for (std::uint64_t step = std::bit_ceil(capacity) / 2; step > 0; step /= 2) {
    const Expr next =
        binary(BinaryOp::Min, position + static_cast<double>(step), static_cast<double>(capacity - 1));
    position = if_else(binary(BinaryOp::LessEqual, read(Field::Numbers, next), whole), next, position);
  }
  return if_else(binary(BinaryOp::Equal, read(Field::Numbers, position), whole), read(Field::First, position),
                 pool_->number(kNoRow));
}

}  // namespace onnx2expr::eval::mapped
