#include <algorithm>
#include <array>
#include <map>

#include "eval/plan/lower.hpp"

namespace onnx2expr::eval {
namespace {

using ir::Expr;
using ir::Kind;

/// Past these, expressions are lowered one by one. They bound the recursion, and the work on shared parts.
constexpr int kFormDepth = 24;
constexpr std::size_t kBatchOperations = 200;

/// An operation that is cheap to do again for a batch, even if something else needs one of its results.
bool is_batchable(Expr node) {
  switch (node.kind()) {
    case Kind::Unary:
    case Kind::Binary:
    case Kind::If: return node.is_scalar();
    case Kind::Literal: return node.operands().size() == 1;
    case Kind::Rounding:
    case Kind::Peek:
    case Kind::Rename:
    case Kind::CellCast: return true;
    default: return false;
  }
}

bool is_same_operation(Expr left, Expr right) {
  if (left.kind() != right.kind() || left.type() != right.type() || left[0].type() != right[0].type())
    return false;
  switch (left.kind()) {
    case Kind::Unary: return left.unary_op() == right.unary_op();
    case Kind::Binary: return left.binary_op() == right.binary_op();
    case Kind::Peek:
      return left.names() == right.names() && (left[0] == right[0] || left[0].type().cell_count() == 1);
    case Kind::Rename: return left.names() == right.names();
    default: return true;
  }
}

std::size_t mix(std::size_t hash, std::size_t value) {
  return (hash ^ value) * 0x9e3779b97f4a7c15U + (hash >> 29U);
}

/// `source` along the axis, at constant positions that take that axis's place.
Value pick_positions(Graph& graph, const Value& source, const Axis& from,
                     const std::vector<double>& positions, AxisId to) {
  const Tensor table = Tensor::from_doubles(ElementType::Double, {std::ssize(positions)}, positions);
  return peek(graph, source, std::array{Pick{graph.stored(table, {{to, table.size()}}), from.id, from.size}});
}

}  // namespace

struct Lowering::Batch {
  ScopeId scope = 0;
  Axis along;
  std::map<std::vector<std::uint32_t>, Result> known;
};

/// Equal for expressions that differ only in their numbers and scalar leaves, and seldom for others.
std::size_t Lowering::form_of(Expr node, int depth) {
  if (const auto known = forms_.find(node); known != forms_.end()) return known->second;
  if (node.is(Kind::Number) || (node.is(Kind::Feature) && node.is_scalar()))
    return std::to_underlying(node.kind());
  if (!is_batchable(node) || depth == kFormDepth || forests_.at(node) != nullptr) return mix(1, node.id());
  std::size_t form = mix(2, std::to_underlying(node.kind()));
  if (node.is(Kind::Unary)) form = mix(form, std::to_underlying(node.unary_op()));
  if (node.is(Kind::Binary)) form = mix(form, std::to_underlying(node.binary_op()));
  for (const Expr operand : node.operands()) form = mix(form, form_of(operand, depth + 1));
  forms_.emplace(node, form);
  return form;
}

Value Lowering::side_by_side(const Values& values, const Axis& along) {
  const Value& first = values.front();
  const auto is_number = [&](const Value& value) { return graph_.number_of(value).has_value(); };
  const auto is_beside_first = [&](const Value& value) {
    return value.node == first.node && value.axes == first.axes;
  };
  std::vector<double> numbers;
  if (std::ranges::all_of(values, is_number)) {
    for (const Value& value : values) numbers.push_back(graph_.number_of(value).value_or(0));
    const ElementType type = common_type(graph_, values);
    return graph_.stored(Tensor::from_doubles(type, {along.size}, numbers), {along});
  }
  if (std::ranges::all_of(values, is_beside_first)) {
    for (const Value& value : values) numbers.push_back(static_cast<double>(value.offset));
    const Axis cells{graph_.new_axis(), graph_.node_of(first).cells, 1};
    Value source{first.node, 0, first.axes};
    source.step(cells);
    return pick_positions(graph_, source, cells, numbers, along.id);
  }
  std::vector<Piece> pieces;
  for (const Value& value : values) pieces.push_back({value});
  return concatenate(graph_, pieces, along.id, {along});
}

Lowering::Result Lowering::together(const std::vector<Expr>& nodes, Batch& batch) {
  const Expr first = nodes.front();
  if (std::ranges::count(nodes, first) == std::ssize(nodes)) {
    const auto value = need(std::span(&first, 1), batch.scope);
    return value ? Result(value->front()) : std::nullopt;
  }
  std::vector<std::uint32_t> ids(nodes.size());
  std::ranges::transform(nodes, ids.begin(), &Expr::id);
  const auto [entry, is_new] = batch.known.try_emplace(std::move(ids));
  Result& result = entry->second;
  if (!is_new) return result;

  const auto fits = [&](Expr node) { return is_same_operation(first, node) && forests_.at(node) == nullptr; };
  if (batch.known.size() > kBatchOperations || !is_batchable(first) || !std::ranges::all_of(nodes, fits)) {
    if (const auto values = need(nodes, batch.scope)) result = side_by_side(*values, batch.along);
    return result;
  }
  std::vector<std::vector<Expr>> columns(first.operands().size());
  for (const Expr node : nodes) {
    for (std::size_t at = 0; at < columns.size(); ++at) columns[at].push_back(node[at]);
  }
  Values operands;
  for (const std::vector<Expr>& column : columns) {
    if (Result operand = together(column, batch)) operands.push_back(std::move(*operand));
  }
  if (operands.size() < columns.size()) return result;
  result = from_operands(first, std::move(operands), batch.scope);
  return result;
}

Lowering::Result Lowering::stack(std::span<const Expr> scalars, ScopeId scope, AxisId along) {
  std::vector<std::vector<std::size_t>> groups;
  std::unordered_map<std::size_t, std::size_t> group_of_form;
  for (std::size_t at = 0; at < scalars.size(); ++at) {
    const auto [group, is_new] = group_of_form.try_emplace(form_of(scalars[at], 0), groups.size());
    if (is_new) groups.emplace_back();
    groups[group->second].push_back(at);
  }
  const Axis grouped{graph_.new_axis(), std::ssize(scalars)};
  std::vector<Piece> pieces;
  std::vector<double> positions(scalars.size());
  double position = 0;
  for (const std::vector<std::size_t>& group : groups) {
    std::vector<Expr> nodes;
    for (const std::size_t at : group) {
      nodes.push_back(scalars[at]);
      positions[at] = position++;
    }
    Batch batch{scope, {grouped.id, std::ssize(nodes)}};
    if (Result value = together(nodes, batch)) pieces.push_back({std::move(*value), batch.along.size});
  }
  if (pieces.size() < groups.size()) return std::nullopt;
  return pick_positions(graph_, concatenate(graph_, pieces, grouped.id, {grouped}), grouped, positions,
                        along);
}

Lowering::Result Lowering::concat(Expr node, ScopeId scope) {
  const std::string& name = node.name();
  // Concats within this one are written straight into it, and neighbours of one form make one piece.
  std::vector<std::vector<Expr>> runs;
  std::vector<Expr> open{node[1], node[0]};
  const auto continues = [&](Expr last, Expr next) {
    return last.type() == next.type() && next.type().size_of(name) == 1 &&
           form_of(last, 0) == form_of(next, 0);
  };
  while (!open.empty()) {
    const Expr next = open.back();
    open.pop_back();
    if (next.is(Kind::Concat) && next.name() == name && next.type().cell() == node.type().cell() &&
        is_used_once(next)) {
      open.insert(open.end(), {next[1], next[0]});
    } else if (!runs.empty() && continues(runs.back().back(), next)) {
      runs.back().push_back(next);
    } else {
      runs.push_back({next});
    }
  }
  // The batch has an axis of its own, since its operands may still have a dimension of this name.
  const AxisId along = axis_named(name);
  std::vector<Piece> pieces;
  for (const std::vector<Expr>& run : runs) {
    Batch batch{scope, {graph_.new_axis(), std::ssize(run)}};
    Result value = together(run, batch);
    if (!value) continue;
    for (Axis& axis : value->axes) axis.id = axis.id == batch.along.id ? along : axis.id;
    pieces.push_back({run.front().is_scalar() ? round_to(*value, node.type().cell()) : *value,
                      batch.along.size * run.front().type().size_of(name)});
  }
  if (pieces.size() < runs.size()) return std::nullopt;
  return concatenate(graph_, pieces, along, axes_of(node.type()));
}

}  // namespace onnx2expr::eval
