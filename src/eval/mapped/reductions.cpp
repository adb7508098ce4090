#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "eval/mapped/translation.hpp"

namespace onnx2expr::eval::mapped {
namespace {

using ir::Aggregator;
using ir::BinaryOp;
using ir::Expr;

struct Combination {
  BinaryOp op;
  /// The cell that changes no result.
  double neutral;
};

Combination combination_of(Aggregator aggregator) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (aggregator) {
    case Aggregator::Max: return {BinaryOp::Max, -kInfinity};
    case Aggregator::Min: return {BinaryOp::Min, kInfinity};
    case Aggregator::Prod: return {BinaryOp::Mul, 1};
    default: return {BinaryOp::Add, 0};
  }
}

/// Those of the names that are dimensions of the cells.
ir::Names among(Expr cells, ir::Names names) {
  std::erase_if(names, [&](const std::string& name) { return !cells.type().has(name); });
  return names;
}

bool covers(Expr cells, Expr mask) {
  return std::ssize(among(cells, mask.type().names())) == mask.type().rank();
}

}  // namespace

/// A sum of products stays one, so that the product kernels run it.
Expr Translation::summed(Expr cells, const Masks& masks, const ir::Names& axes, const ir::Names& indexed) {
  ir::Names all = axes;
  all.append_range(indexed);
  if (cells.is(BinaryOp::Mul) && !cells[0].is_scalar() && !cells[1].is_scalar()) {
    // Both factors get zeros, since 0 times the other's padding may be NaN.
    if (std::ranges::all_of(masks,
                            [&](Expr mask) { return covers(cells[0], mask) && covers(cells[1], mask); }))
      return reduce(zeroed(cells[0], masks) * zeroed(cells[1], masks), Aggregator::Sum, all);
    if (!indexed.empty())
      return reduce(zeroed(reduce(cells, Aggregator::Sum, indexed), masks), Aggregator::Sum, axes);
  }
  return reduce(zeroed(cells, masks), Aggregator::Sum, all);
}

Expr Translation::grouped(Expr cells, const Factor& from, const Factor& to, Aggregator aggregator) {
  const int rounds = extent(to.rows).rounds;
  if (rounds == 0) {
    // Each row is a group, so both factors have the same padding.
    const ir::Renaming renaming{{from.axis(), to.axis()}};
    const Expr same = with_names(cells, renaming);
    const Expr existed = with_names(exists(from), renaming);
    for (const Expr part : same.is(BinaryOp::Mul) ? same.operands() : std::span(&same, 1)) {
      if (std::ranges::contains(zero_outside_[part], existed)) add_mask(zero_outside_[part], exists(to));
    }
    return same;
  }
  const auto [op, neutral] = combination_of(aggregator);
  for (int round = 0; round < rounds; ++round) {
    const Expr partners = table(to.rows, Table::Field::Second, from, round);
    const Expr theirs = gathered(cells, {{from.axis(), partners}}, axis_of(from));
    const Expr has_partner = as_mask(binary(BinaryOp::GreaterEqual, partners, 0));
    cells = binary(op, cells, neutral == 0 ? theirs : masked(theirs, has_partner, neutral));
  }
  return gathered(cells, {{from.axis(), table(to.rows, Table::Field::First, to)}}, axis_of(to));
}

Rows Translation::reduced(Rows value, Aggregator aggregator, const ir::Names& names) {
  Rows result;
  // A factor that loses all its dimensions is an axis to reduce. One that keeps some has its rows grouped.
  ir::Names axes;
  ir::Names affected;
  std::vector<std::pair<Factor, Factor>> groupings;
  for (const Factor& factor : value.factors) {
    Factor kept{factor.rows};
    Columns columns;
    for (const int column : all_columns(static_cast<int>(factor.names.size()))) {
      if (std::ranges::contains(names, factor.names[column])) continue;
      kept.names.push_back(factor.names[column]);
      columns.push_back(column);
    }
    if (kept != factor) affected.push_back(factor.axis());
    if (columns.empty()) {
      axes.push_back(factor.axis());
      add_mask(value.masks, exists(factor));
      continue;
    }
    if (kept != factor) {
      kept.rows = source_.steps.groups(factor.rows, columns);
      groupings.emplace_back(factor, kept);
    }
    result.factors.push_back(kept);
  }
  Masks applied;
  for (const Expr mask : value.masks)
    (among(mask, affected).empty() ? result.masks : applied).push_back(mask);

  const ir::Names indexed = among(value.cells, names);
  const Expr mask = all_of(*pool_, applied);
  if (aggregator == Aggregator::Sum) {
    result.cells = summed(value.cells, applied, axes, indexed);
  } else {
    const auto [op, neutral] = combination_of(aggregator);
    // Max and min keep their left side if the right one is NaN, so this passes over NaN.
    const Expr cells = binary(op, neutral, masked(value.cells, mask, neutral));
    ir::Names all = axes;
    all.append_range(indexed);
    result.cells = reduce(cells, aggregator, all);
  }

  // A row of the result exists if any row that it is made of does.
  Expr any = reduce(mask, Aggregator::Max, among(mask, axes));
  for (const auto& [from, to] : groupings) {
    result.cells = grouped(result.cells, from, to, aggregator);
    if (any.type().has(from.axis())) any = grouped(any, from, to, Aggregator::Max);
  }
  add_mask(result.masks, any);
  if (aggregator == Aggregator::Sum && groupings.empty()) add_mask(zero_outside_[result.cells], any);
  return result;
}

Rows Translation::counted(Rows value, const ir::Names& names) {
  const ir::Type cells = value.cells.type();
  const ir::Type kept = cells.without(names);
  value.cells = fill(*pool_, ir::Type(cells.cell(), axes_of(value)), 1);
  const ir::Type indexed = kept.without(value.cells.type().names());
  const std::int64_t cells_for_each = cells.cell_count() / kept.cell_count();
  Rows rows = reduced(std::move(value), Aggregator::Sum, names);
  rows.cells = rows.cells * fill(*pool_, indexed, static_cast<double>(cells_for_each));
  return rows;
}

}  // namespace onnx2expr::eval::mapped
