#include "onnx/graph/variable/row_inputs.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/graph/domains.hpp"
#include "onnx/graph/lazy_graph.hpp"
#include "onnx/graph/variable/tables.hpp"

namespace onnx2expr::graph {
namespace {

using ir::Aggregator;
using ir::BinaryOp;

/// For a model that reads positions and has no table of them. Only a constant can turn a label into a number.
constexpr std::int64_t kMostPositions = 4096;

/// The one dimension of the stand-ins.
const std::string kRows = ir::axis_name(0, 1);

bool is_array(const RowSource& source) { return source.type.mapped_part().rank() > 1; }

Expr count_of(Expr cells) { return ir::reduce(cells, Aggregator::Count, cells.type().names()); }

Expr length_of(Expr feature) {
  const auto row = static_cast<double>(feature.type().dense_cell_count());
  return row == 1 ? count_of(feature) : count_of(feature) / row;
}

Expr ones_of(Expr feature) {
  ir::Pool& pool = feature.pool();
  const ir::Names mapped = feature.type().mapped_part().names();
  if (mapped.size() > 1) return ir::rename_all(ir::reduce(feature, Aggregator::Sum, {mapped[0]}), {kRows});
  const Expr ones = (feature.type().rank() == 1 ? ir::map : ir::map_subspaces)(feature, pool.number(1));
  return ir::rename_all(ir::cell_cast(ones, ir::CellType::Float), {kRows});
}

/// With the rows as the first dimension, and the others in their order.
Expr rows_first(Expr feature) {
  const ir::Type& type = feature.type();
  ir::Renaming renaming{{type.mapped_part().names()[0], ir::axis_name(0, type.rank())}};
  for (const std::string& name : type.dense_part().names())
    renaming.emplace_back(name, ir::axis_name(static_cast<int>(renaming.size()), type.rank()));
  return ir::rename(feature, renaming);
}

Shape with_rows_first(Shape shape, int axis) {
  std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
  return shape;
}

std::int64_t most_positions(const Domain& positions) {
  if (!positions.valid || positions.proven >= kLongestAxis) return kMostPositions;
  // Only the proof is sure. It widens by an offset to the positions, by which the valid ones shift.
  const double end = positions.valid->high + 1;
  return static_cast<std::int64_t>(end == positions.proven + (2 * positions.valid->low) ? end
                                                                                        : positions.proven);
}

Expr both(Expr first, Expr second) {
  return first && second ? ir::binary(BinaryOp::And, first, second) : first ? first : second;
}

}  // namespace

RowInputs::RowInputs(const RowSources& sources, Workspace& workspace)
    : sources_(sources), workspace_(workspace) {
  VariableAxes& axes = workspace.builder.axes();
  // An array that is padded has left its size unused.
  for (const RowSource& source : std::views::values(sources.rows)) {
    while (!std::ranges::contains(axes.sizes(), source.shape[source.axis]))
      axes.add(workspace.builder.pool());
    axes[source.shape[source.axis]].name = source.length.name;
  }
}

Expr RowInputs::feature_of(const RowSource& source) const {
  return workspace_.builder.pool().feature(source.feature, source.type, source.uses_document);
}

const RowSource& RowInputs::source_of(std::int64_t size) const {
  return std::ranges::find(sources_.rows, size,
                           [](const auto& entry) { return entry.second.shape[entry.second.axis]; })
      ->second;
}

Value RowInputs::bind_rows(ir::Input& input) {
  Builder& builder = workspace_.builder;
  const RowSource& source = sources_.rows.at(input.name);
  const std::int64_t size = source.shape[source.axis];
  const Range range = input_range(input.element_type);
  input.shape = source.shape;
  input.length = source.length;
  if (source.length.reads_labels) {
    input.features = {
        builder.pool().feature("#keys of " + input.name, ir::Type::positional(ir::CellType::Double, {size}))};
    return reshape(builder.wrap(input.element_type, {size}, input.features[0], range), source.shape);
  }
  input.features = {feature_of(source)};
  Shape rows = source.type.dense_part().shape();
  rows.insert(rows.begin(), size);
  const Value value = source.length.padded_size > 0
                          ? padded_rows(source, input.element_type)
                          : expanded(builder, input.element_type, rows, rows_first(input.features[0]), range);
  Shape shape = with_rows_first(source.shape, source.axis);
  shape[0] = value.shape()[0];
  return move_axis(reshape(value, shape), 0, source.axis);
}

Value RowInputs::padded_rows(const RowSource& source, ElementType type) {
  const Expr feature = feature_of(source);
  const std::string labels = source.type.mapped_part().names()[0];
  const ir::Names axes = ir::Type::positional(ir::CellType::Float, source.type.dense_part().shape()).names();
  Values rows;
  for (std::int64_t row = 0; row < source.length.padded_size; ++row) {
    const Expr cells = ir::peek(ir::cell_cast(feature, ir::decay(feature.type().cell())),
                                {{labels, feature.pool().number(static_cast<double>(row))}});
    rows.push_back(workspace_.builder.wrap(type, ir::rename_all(cells, axes), input_range(type)));
  }
  return stack(rows, 0);
}

Value RowInputs::bind_mask(const std::string& input, ElementType type) {
  Builder& builder = workspace_.builder;
  const MaskSource& mask = sources_.masks.at(input);
  const std::int64_t padded_size = sources_.rows.at(mask.rows).length.padded_size;
  if (padded_size == 0) return builder.full(type, mask.shape, mask.for_row);
  // The labels are 0 to n-1, or else the score is NaN.
  const Value is_row = builder.iota(padded_size) < size_as_value(builder, mask.shape[mask.axis]);
  return along(cast(mask.for_row == 1 ? is_row : logical_not(is_row), type), mask.axis,
               static_cast<int>(mask.shape.size()));
}

Expr RowInputs::condition_for(std::int64_t size, const VariableLength& length) {
  VariableAxes& axes = workspace_.builder.axes();
  const RowSource& source = source_of(size);
  const Expr rows = length_of(feature_of(source));
  const Expr ones = ones_of(feature_of(source));
  Expr condition;
  if (length.shortest > 0)
    condition = ir::binary(BinaryOp::GreaterEqual, rows, static_cast<double>(length.shortest));
  if (const std::int64_t first = axes.first_of_same(size); first != size) {
    const Expr other = feature_of(source_of(first));
    return both(ir::binary(BinaryOp::Equal, rows, length_of(other)),
                ir::binary(BinaryOp::Equal, rows, count_of(ones * ones_of(other))));
  }
  if (!length.is_ordered) return condition;
  const std::int64_t most = length.longest.value_or(length.padded_size);
  if (is_array(source))
    return both(condition, ir::binary(BinaryOp::LessEqual, rows, static_cast<double>(most)));
  // So many distinct positions are 0 to n-1 if none is larger.
  const Expr ranks = ones * position_table(rows.pool(), most, 1);
  const Expr wanted =
      length.padded_size > 0 ? ir::binary(BinaryOp::Min, rows, static_cast<double>(most)) : rows;
  return both(both(condition, ir::binary(BinaryOp::Equal, count_of(ranks), wanted)),
              ir::binary(BinaryOp::LessEqual, ir::reduce(ranks, Aggregator::Max, {kRows}), rows));
}

ir::Images RowInputs::realize(std::span<const Expr> roots) {
  Builder& builder = workspace_.builder;
  VariableAxes& axes = builder.axes();
  std::vector<ir::Input>& inputs = workspace_.program.inputs;
  const std::vector<Expr> nodes = ir::postorder(roots);

  // The requirements on positions tell the longest length, as those on keys tell the keys.
  std::vector<ir::Input> analysed = inputs;
  for (const std::int64_t size : axes.sizes())
    analysed.push_back({.element_type = ElementType::Int64, .features = {axes[size].positions}});
  const std::vector<Domain> domains = input_domains(analysed, roots, builder);

  std::map<std::int64_t, VariableLength> lengths;
  for (const std::int64_t size : axes.sizes()) {
    VariableLength& length = lengths[axes.first_of_same(size)];
    length.shortest = std::max(length.shortest, axes[size].shortest);
    if (!axes[size].is_addressed && !std::ranges::contains(nodes, axes[size].positions)) continue;
    const Domain& domain = domains[inputs.size() + static_cast<std::size_t>(kVariableSize - size)];
    length.is_ordered = true;
    length.longest = std::min(length.longest.value_or(INT64_MAX), most_positions(domain));
  }

  ir::Images known;
  std::vector<KeySource> keys;
  std::map<std::int64_t, Expr> conditions;
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    ir::Input& input = inputs[position];
    if (!input.length) continue;
    const RowSource& source = sources_.rows.at(input.name);
    const std::int64_t size = source.shape[source.axis];
    const Expr feature = feature_of(source);
    const Expr ones = known[axes[size].ones] = ones_of(feature);
    known[axes[size].length] = length_of(feature);
    VariableLength& length = *input.length;
    const VariableLength& shared = lengths.at(axes.first_of_same(size));
    length.shortest = shared.shortest;
    length.longest = shared.longest;
    length.is_ordered = shared.is_ordered || length.padded_size > 0;
    if (length.reads_labels && length.is_ordered && !is_array(source))
      unsupported(
          "the model depends on the order of input '{}', but the labels of {} have none. Bind it to an array",
          input.name, source.feature);
    if (length.longest)
      keys.push_back({.stand_in = axes[size].positions, .keys = ones, .positions = *length.longest});
    if (length.reads_labels) {
      keys.push_back({.stand_in = input.features[0],
                      .keys = is_array(source) ? ir::rename(feature, {{"position", kRows}}) : ones,
                      .input = input,
                      .largest = domains[position].proven});
    }
    conditions[size] = condition_for(size, length);
    input.features = {feature};
    input.shape[source.axis] = axes.first_of_same(size);
  }

  ir::Images images = with_tables(roots, known, keys, workspace_);
  const Expr is_valid = std::ranges::fold_left(std::views::values(conditions), Expr(), both);
  std::unordered_set<Expr> guarded;
  for (const Expr root : roots) {
    if (is_valid && guarded.insert(root).second)
      images.at(root) = ir::if_else(is_valid, images.at(root), ir::fill(root.pool(), root.type(), kNan));
  }
  return images;
}

}  // namespace onnx2expr::graph
