#include "row_reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "ir/definition.hpp"
#include "ir/walk.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::testing {
namespace {

using ir::Aggregator;
using ir::Expr;
using ir::Kind;
using ir::Type;
using Labels = std::map<std::string, std::string>;
/// Each row is a constant. Those of a mapped value have the dimension `kRow` too, so that none is a scalar.
using Rows = std::map<Labels, Expr>;

constexpr const char* kRow = "!";

Type row_type(const Type& type) {
  if (type.is_dense()) return type;
  ir::Dimensions dimensions = type.dense_part().dimensions();
  dimensions.push_back({kRow, 1});
  return {type.cell(), dimensions};
}

Expr row_of(Expr node, const Cells& cells) {
  return node.pool().constant(row_type(node.type()),
                              Tensor::from_doubles(ElementType::Double, {std::ssize(cells)}, cells));
}

/// The dense value as one of the node's rows.
Expr as_row(Expr node, Expr dense) {
  return row_of(node, reference_value(cell_cast(dense, node.type().cell())));
}

Labels labels_for(const Type& type, std::span<const std::string> labels) {
  Labels named;
  for (const std::string& name : type.mapped_part().names()) named.emplace(name, labels[named.size()]);
  return named;
}

Rows evaluated(Expr node);

Expr dense_value(Expr node) { return evaluated(node).begin()->second; }

Expr on_rows(Expr node, std::vector<Expr> rows) {
  rows.append_range(node.operands().subspan(rows.size()));
  return as_row(node, with_operands(node, rows));
}

Rows joined(Expr node) {
  Rows rows;
  const Rows others = evaluated(node[1]);
  for (const auto& [left_labels, left] : evaluated(node[0])) {
    for (const auto& [right_labels, right] : others) {
      Labels all = left_labels;
      const auto agrees = [&](const auto& label) { return all.insert(label).first->second == label.second; };
      if (std::ranges::all_of(right_labels, agrees)) rows[all] = on_rows(node, {left, right});
    }
  }
  return rows;
}

Rows merged(Expr node) {
  Rows rows = evaluated(node[0]);
  for (const auto& [labels, right] : evaluated(node[1]))
    rows[labels] = rows.contains(labels) ? on_rows(node, {rows[labels], right}) : right;
  for (auto& [labels, row] : rows) row = as_row(node, row);
  return rows;
}

Expr stacked(Expr before, Expr row) { return before ? concat(before, row, kRow) : row; }

Rows reduced(Expr node) {
  Rows groups;
  for (auto [labels, row] : evaluated(node[0])) {
    Labels kept = labels;
    for (const std::string& name : node.names()) kept.erase(name);
    if (node.is(Aggregator::Max) || node.is(Aggregator::Min)) {
      const Expr cell = node.pool().parameter(0);
      const double worst = std::numeric_limits<double>::infinity() * (node.is(Aggregator::Max) ? -1 : 1);
      row = map(row, if_else(unary(ir::UnaryOp::IsNan, cell), node.pool().number(worst), cell));
    }
    groups[kept] = stacked(groups[kept], row);
  }
  ir::Names names{kRow};
  for (const std::string& name : node.names()) {
    if (!node[0].type().has_mapped(name)) names.push_back(name);
  }
  for (auto& [labels, group] : groups) group = as_row(node, reduce(group, node.aggregator(), names));
  return groups;
}

Rows renamed(Expr node) {
  const Type& before = node[0].type();
  ir::Renaming indexed;
  for (const std::string& name : before.dense_part().names())
    indexed.emplace_back(name, node.names()[before.axis_of(name)]);
  Rows rows;
  for (const auto& [labels, row] : evaluated(node[0])) {
    Labels after;
    for (const auto& [name, label] : labels) after[node.names()[before.axis_of(name)]] = label;
    rows[after] = as_row(node, rename(row, indexed));
  }
  return rows;
}

Rows ordered(Expr node) {
  Rows rows = evaluated(node[0]);
  Expr all;
  for (const auto& [labels, row] : rows) all = stacked(all, row);
  double position = 0;
  for (auto& [labels, row] : rows)
    row = as_row(node, peek(cell_order(all, node.aggregator()), {{kRow, node.pool().number(position++)}}));
  return rows;
}

Rows peeked(Expr node) {
  Labels wanted;
  ir::Address positions;
  for (const auto& [name, index] : ir::address_of(node.names(), node.operands().subspan(1))) {
    const double number = std::trunc(dense_value(index).number());
    if (node[0].type().has_mapped(name)) {
      wanted[name] = index.is(Kind::String) ? index.name() : text("{:.0f}", number + 0.0);
    } else if (number >= 0 && number < static_cast<double>(node[0].type().size_of(name))) {
      positions.emplace_back(name, node.pool().number(number));
    } else {
      return {};
    }
  }
  Rows rows;
  for (const auto& [labels, row] : evaluated(node[0])) {
    Labels kept = labels;
    const auto is_wanted = [&](const auto& label) {
      return wanted.contains(label.first) && wanted[label.first] == label.second;
    };
    if (std::erase_if(kept, is_wanted) == wanted.size()) rows[kept] = as_row(node, peek(row, positions));
  }
  return rows;
}

Rows by_subspace(Expr node) {
  ir::Pool& pool = node.pool();
  Rows rows;
  for (const auto& [labels, row] : evaluated(node[0])) {
    const std::array arguments{pool.parameter(0), pool.parameter(1), peek(row, {{kRow, pool.number(0)}})};
    const Expr body = dense_value(ir::substitute_parameters(node[1], arguments));
    if (node.is(Kind::Subspaces)) {
      const Expr ones = fill(pool, row_type(node.type()), 1);
      rows[labels] = as_row(node, ones * body);
    } else if (reference_value(reduce(body, Aggregator::Sum, body.type().names())).front() != 0) {
      rows[labels] = row;
    }
  }
  return rows;
}

Rows listed(Expr node) {
  const Type& type = node.type();
  Tensor value = node.is(Kind::Constant) ? node.value() : Tensor();
  if (node.is(Kind::Literal)) {
    std::vector<Expr> cells;
    for (const Expr cell : node.operands()) cells.push_back(dense_value(cell));
    value = literal(node.pool(), type, cells, node.names()).value();
  }
  Rows rows;
  for (const auto& [labels, cells] : rows_of(type, value))
    rows[labels_for(type, labels)] = row_of(node, cells);
  return rows;
}

Expr generated(Expr node) {
  std::vector<Expr> cells;
  for (std::int64_t offset = 0; offset < node.type().cell_count(); ++offset) {
    ir::Address address;
    std::int64_t stride = node.type().cell_count();
    for (const auto& [name, size] : node.type().dimensions()) {
      const std::int64_t position = offset / (stride /= size) % size;
      address.emplace_back(name, node.pool().number(static_cast<double>(position)));
    }
    cells.push_back(dense_value(ir::substitute_indices(node[0], address)));
  }
  return literal(node.type(), cells);
}

Rows rows_or_none(Expr node) {
  if (!node.uses_mapped()) return {{{}, as_row(node, node)}};
  const bool reads_rows = !node.operands().empty() && !node[0].type().is_dense();
  switch (node.kind()) {
    case Kind::Constant:
    case Kind::Literal: return listed(node);
    case Kind::Generate: return {{{}, generated(node)}};
    case Kind::Binary:
    case Kind::Concat:
    case Kind::Join: return joined(node);
    case Kind::Merge: return merged(node);
    case Kind::If: return evaluated(node[dense_value(node[0]).number() != 0 ? 1 : 2]);
    case Kind::Peek: return peeked(node);
    case Kind::Subspaces:
    case Kind::Filter: return by_subspace(node);
    default: break;
  }
  if (reads_rows && node.is(Kind::Reduce)) return reduced(node);
  if (reads_rows && node.is(Kind::Rename)) return renamed(node);
  if (reads_rows && node.is(Kind::CellOrder)) return ordered(node);
  Rows rows = evaluated(node[0]);
  for (auto& [labels, row] : rows) row = on_rows(node, {row});
  return rows;
}

Rows evaluated(Expr node) {
  Rows rows = rows_or_none(node);
  if (rows.empty() && node.type().is_dense()) rows[{}] = as_row(node, fill(node.pool(), node.type(), 0));
  return rows;
}

}  // namespace

RowCells rows_of(const Type& type, const Tensor& value) {
  const Cells cells = value.to_doubles();
  if (type.is_dense()) return {{{}, cells}};
  const std::int64_t width = type.mapped_part().rank();
  const std::int64_t size = type.dense_cell_count();
  RowCells rows;
  for (std::int64_t row = 0; row < value.shape().front(); ++row) {
    ir::Names labels{std::to_string(row)};
    if (!value.labels().empty()) labels.assign_range(value.labels().subspan(row * width, width));
    if (rows.contains(labels)) fail(ErrorKind::BadData, "two rows have the labels {}", quoted_names(labels));
    rows[labels].assign_range(std::span(cells).subspan(row * size, size));
  }
  return rows;
}

RowCells reference_rows(Expr expression) {
  RowCells rows;
  for (const auto& [labels, row] : evaluated(ir::by_definition(expression))) {
    ir::Names names;
    for (const auto& [name, label] : labels) names.push_back(label);
    rows[names] = reference_value(row);
  }
  return rows;
}

std::string first_difference(const RowCells& actual, const RowCells& expected, double tolerance) {
  if (actual.size() != expected.size()) return text("{} rows, not {}", actual.size(), expected.size());
  for (const auto& [labels, cells] : expected) {
    const std::string difference =
        actual.contains(labels) ? first_difference(actual.at(labels), cells, tolerance) : "it is missing";
    if (!difference.empty()) return text("row {}: {}", quoted_names(labels), difference);
  }
  return "";
}

}  // namespace onnx2expr::testing
