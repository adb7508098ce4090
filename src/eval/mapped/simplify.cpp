#include "eval/mapped/simplify.hpp"

#include <algorithm>
#include <cmath>

#include "ir/definition.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::eval::mapped {
namespace {

using ir::Aggregator;
using ir::BinaryOp;
using ir::CellType;
using ir::Expr;
using ir::Kind;

Expr average(Expr cells, const ir::Names& names) {
  return reduce(cells, Aggregator::Sum, names) /
         binary(BinaryOp::Max, reduce(cells, Aggregator::Count, names), 1);
}

/// One order of all cells, by the result that they belong to and then by value, finds every middle.
Expr median(Expr operand, const ir::Names& names) {
  ir::Pool& pool = operand.pool();
  const Expr cells = cell_cast(operand, CellType::Double);
  const Expr counts = reduce(cells, Aggregator::Count, names);
  const Expr starts =
      cell_order(counts, Aggregator::Min) * reduce(cells, Aggregator::Count, cells.type().names());
  const Expr places = cell_order(starts + cell_order(cells, Aggregator::Min), Aggregator::Min);
  const Expr middles = reduce(places, Aggregator::Min, names) + ((counts - 1) / 2);
  const Expr is_middle = binary(BinaryOp::Less, unary(ir::UnaryOp::Fabs, places - middles), 1);
  const Expr cell = pool.parameter(0);
  const Expr is_taken = binary(BinaryOp::Or, pool.parameter(1), unary(ir::UnaryOp::IsNan, cell));
  const Expr taken = join(cells, is_middle, if_else(is_taken, cell, pool.number(0)));
  return reduce(taken, Aggregator::Sum, names) / (2 - (counts % 2));
}

std::string label_of(Expr index) {
  if (index.is(Kind::String)) return index.name();
  return std::to_string(std::fabs(index.number()) < 0x1p63 ? static_cast<std::int64_t>(index.number())
                                                           : INT64_MIN);
}

/// A fixed address is a join with a tensor that has only that row.
Expr without_fixed_labels(Expr node) {
  ir::Pool& pool = node.pool();
  const Expr tensor = node[0];
  ir::Dimensions dimensions;
  ir::Names labels;
  ir::Address rest;
  for (const auto& [name, index] : ir::address_of(node.names(), node.operands().subspan(1))) {
    if (index.is_known() && tensor.type().has_mapped(name)) {
      dimensions.push_back({name, ir::Dimension::kMapped});
      labels.push_back(label_of(index));
    } else {
      rest.emplace_back(name, index);
    }
  }
  if (labels.empty()) return node;
  const Expr one = pool.number(1);
  const Expr row = literal(pool, ir::Type(CellType::Float, dimensions), {&one, 1}, labels);
  const Expr found = reduce(join(tensor, row, pool.parameter(0)), Aggregator::Sum, row.type().names());
  return peek(cell_cast(found, tensor.type().cell()), std::move(rest));
}

}  // namespace

Expr simplified(Expr root) {
  root = ir::by_definition(root);
  const auto step = [](Expr, Expr node) {
    if (node.operands().empty() || node[0].type().is_dense()) return node;
    if (node.is(Kind::Peek)) return without_fixed_labels(node);
    const auto is_mapped = [&](const std::string& name) { return node[0].type().has_mapped(name); };
    if (!node.is(Kind::Reduce) || std::ranges::none_of(node.names(), is_mapped)) return node;
    if (node.is(Aggregator::Avg)) return average(node[0], node.names());
    return node.is(Aggregator::Median) ? cell_cast(median(node[0], node.names()), node.type().cell()) : node;
  };
  return ir::rebuild({&root, 1}, &Expr::uses_mapped, step).at(root);
}

}  // namespace onnx2expr::eval::mapped
