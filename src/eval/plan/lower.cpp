#include "eval/plan/lower.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "ir/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval {
namespace {

using ir::Aggregator;
using ir::BinaryOp;
using ir::CellType;
using ir::Expr;
using ir::Kind;
using ir::UnaryOp;

ElementType precision_of(CellType cell) {
  return cell == CellType::Double ? ElementType::Double : ElementType::Float;
}

bool gives_truth(Operation operation) {
  if (const auto* op = std::get_if<UnaryOp>(&operation)) return ir::gives_truth(*op);
  const auto* op = std::get_if<BinaryOp>(&operation);
  return op != nullptr && ir::gives_truth(*op);
}

/// Whether the operation, on floats, gives the same in float as in double.
bool is_exact_in_floats(Expr node) {
  constexpr std::array<Operation, 8> kExact{UnaryOp::Neg,  UnaryOp::Fabs, UnaryOp::Floor, UnaryOp::Ceil,
                                            UnaryOp::Relu, BinaryOp::Max, BinaryOp::Min,  BinaryOp::Fmod};
  if (!node.is(Kind::Unary) && !node.is(Kind::Binary)) return true;
  const Operation operation = node.is(Kind::Unary) ? Operation(node.unary_op()) : Operation(node.binary_op());
  return gives_truth(operation) || std::ranges::contains(kExact, operation);
}

/// A body that only compares and selects runs faster in floats. In any other, converting back and forth
/// would cost more than it saves.
bool prefers_floats(Expr body) {
  const auto is_inside = [](Expr node) { return !node.is_closed() && !node.is(Kind::Peek); };
  return !is_inside(body) ||
         std::ranges::all_of(ir::postorder(std::span(&body, 1), is_inside),
                             [&](Expr node) { return !is_inside(node) || is_exact_in_floats(node); });
}

/// For `reduce(concat(a,b,x),max,x)` and its like, where x counts just the two: the cellwise operation.
std::optional<BinaryOp> pairwise_operation(Expr node) {
  const Expr operand = node[0];
  const bool is_pair = operand.is(Kind::Concat) && node.names().size() == 1 &&
                       operand.name() == node.name() && operand.type().size_of(node.name()) == 2;
  if (!is_pair || operand.type().cell() != ir::decay(operand.type().cell())) return std::nullopt;
  switch (node.aggregator()) {
    case Aggregator::Max: return BinaryOp::Max;
    case Aggregator::Min: return BinaryOp::Min;
    case Aggregator::Sum: return BinaryOp::Add;
    case Aggregator::Prod: return BinaryOp::Mul;
    default: return std::nullopt;
  }
}

/// Vespa adds float products in float, unless they make a scalar in some way other than a dot product.
bool is_sum_of_products(Expr node) {
  const Expr product = node[0];
  if (!node.is(Aggregator::Sum) || !product.is(BinaryOp::Mul)) return false;
  return !node.is_scalar() || product.type().cell() == CellType::Double ||
         product[0].type().dimensions() == product[1].type().dimensions();
}

}  // namespace

std::uint64_t Lowering::key_of(Expr node, ScopeId scope) {
  return std::uint64_t{node.is_closed() ? 0 : scope} << 32U | node.id();
}

void Lowering::bind(Expr feature, Value value) { values_.try_emplace(key_of(feature, 0), std::move(value)); }

Value Lowering::lower(Expr root) {
  pending_.push_back({root});
  while (!pending_.empty()) {
    const std::size_t top = pending_.size() - 1;
    Visit current = pending_[top];
    const std::uint64_t key = key_of(current.node, current.scope);
    if (values_.contains(key)) {
      pending_.pop_back();
    } else if (Result value = visit(current)) {
      values_.emplace(key, std::move(*value));
      pending_.pop_back();
    } else {
      pending_[top] = current;
    }
  }
  return values_.at(key_of(root, 0));
}

std::optional<Lowering::Values> Lowering::need(std::span<const Expr> nodes, ScopeId scope) {
  const std::size_t before = pending_.size();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    // A closed node is the same wherever it is read, so it must not take on a lambda's precision.
    const ScopeId own = node->is_closed() ? 0 : scope;
    if (!values_.contains(key_of(*node, own))) pending_.push_back({*node, own});
  }
  if (pending_.size() > before) return std::nullopt;
  Values values;
  values.reserve(nodes.size());
  for (const Expr node : nodes) values.push_back(values_.at(key_of(node, scope)));
  return values;
}

AxisId Lowering::axis_named(const std::string& name) {
  const auto [known, is_new] = axes_.try_emplace(name);
  if (is_new) known->second = graph_.new_axis();
  return known->second;
}

Axes Lowering::axes_of(const ir::Type& type) {
  Axes axes;
  std::int64_t stride = type.cell_count();
  for (const auto& [name, size] : type.dimensions()) {
    if (size > 1) axes.push_back({axis_named(name), size, stride /= size});
  }
  return axes;
}

Axes Lowering::axes_named(const ir::Type& type, const ir::Names& names) {
  Axes axes;
  for (const std::string& name : names) {
    if (const std::int64_t size = type.size_of(name); size > 1) axes.push_back({axis_named(name), size});
  }
  return axes;
}

bool Lowering::is_used_once(Expr node) {
  if (use_counts_.empty()) use_counts_ = ir::use_counts(roots_);
  return use_counts_[node] == 1;
}

Value Lowering::round_to(const Value& value, CellType cell) {
  if (cell == CellType::Double) return value;
  if (cell == CellType::Float) return convert(graph_, value, ElementType::Float);
  const Special cut = cell == CellType::Int8 ? Special::ToInt8 : Special::ToBFloat16;
  return cellwise(graph_, cut, ElementType::Float, std::span(&value, 1));
}

Lowering::Result Lowering::visit(Visit& visit) {
  const Expr node = visit.node;
  switch (node.kind()) {
    case Kind::Number:
    case Kind::String: return graph_.number(node.number());
    case Kind::Feature: fail(ErrorKind::BadData, "no input gives a value for {}", node.name());
    case Kind::Constant:
      return graph_.stored(node.value().cast(precision_of(node.type().cell())), axes_of(node.type()));
    case Kind::Index: return index(node.name(), visit.scope);
    case Kind::Parameter: {
      const Values& parameters = scopes_[visit.scope].parameters;
      const auto position = static_cast<std::size_t>(node.number());
      if (position >= parameters.size()) fail(ErrorKind::BadExpression, "a parameter is outside its lambda");
      return parameters[position];
    }
    case Kind::Map:
    case Kind::Join: return lambda(visit);
    case Kind::Generate: return generate(visit);
    case Kind::Reduce: return reduction(node, visit.scope);
    case Kind::Concat: return concat(node, visit.scope);
    case Kind::Literal: return literal(node, visit.scope);
    default: break;
  }
  if (const PlannedForest* trees = forests_.at(node)) return forest(*trees);
  auto operands = need(node.operands(), visit.scope);
  return operands ? Result(from_operands(node, std::move(*operands), visit.scope)) : std::nullopt;
}

Value Lowering::from_operands(Expr node, Values operands, ScopeId scope) {
  const CellType cell = node.type().cell();
  const auto precision = [&](std::span<const Value> values) {
    const bool may_narrow =
        cell == CellType::Double && scopes_[scope].prefers_floats && is_exact_in_floats(node);
    return may_narrow ? common_type(graph_, values) : precision_of(cell);
  };
  switch (node.kind()) {
    case Kind::Unary: return cellwise(graph_, node.unary_op(), precision(operands), operands);
    case Kind::Binary: return cellwise(graph_, node.binary_op(), precision(operands), operands);
    case Kind::If: return select(operands, precision(std::span(operands).subspan(1)));
    case Kind::In: {
      const ElementType type = cell == CellType::Double ? precision(operands) : common_type(graph_, operands);
      return round_to(membership(operands, type), cell);
    }
    case Kind::Rounding: return round_scalar(operands[0]);
    case Kind::Literal:
    case Kind::CellCast: return round_to(operands[0], cell);
    case Kind::CellOrder:
      return rank_cells(graph_, convert(graph_, operands[0], precision_of(cell)), node.aggregator(),
                        axes_of(node.type()));
    case Kind::Rename: {
      const ir::Dimensions& before = node[0].type().dimensions();
      for (Axis& axis : operands[0].axes) {
        const auto is_this = [&](const ir::Dimension& each) { return axis_named(each.name) == axis.id; };
        const auto old = std::ranges::find_if(before, is_this);
        if (old != before.end()) axis.id = axis_named(node.names()[old - before.begin()]);
      }
      return std::move(operands[0]);
    }
    default: {
      std::vector<Pick> picks;
      for (const std::string& name : node.names()) {
        picks.push_back(
            {std::move(operands[picks.size() + 1]), axis_named(name), node[0].type().size_of(name)});
      }
      return peek(graph_, std::move(operands[0]), picks);
    }
  }
}

Value Lowering::index(const std::string& name, ScopeId scope) {
  for (; scope != 0; scope = scopes_[scope].parent) {
    for (Index& index : scopes_[scope].indices) {
      if (*index.name != name) continue;
      if (!index.positions) {
        Tensor positions(ElementType::Double, {index.axis.size});
        const std::span cells = positions.mutable_cells<double>();
        std::ranges::generate(cells, [next = 0.0]() mutable { return next++; });
        index.positions = graph_.stored(positions, {index.axis});
      }
      return *index.positions;
    }
  }
  fail(ErrorKind::BadExpression, "the index {} is outside its generate", name);
}

Value Lowering::round_scalar(const Value& value) {
  if (graph_.type_of(value) == ElementType::Float) return value;
  // It stays a double, and so in the same kernel as the scalars around it.
  return cellwise(graph_, Special::ToFloat, ElementType::Double, std::span(&value, 1));
}

Value Lowering::select(Values& operands, ElementType type) {
  const Node& condition = graph_.node_of(operands[0]);
  const bool is_truth = condition.kind == Node::Kind::Cellwise && gives_truth(condition.operation);
  // As a float, a tiny double would turn false.
  if (type == ElementType::Float && condition.type == ElementType::Double && !is_truth) {
    operands[0] =
        cellwise(graph_, BinaryOp::NotEqual, ElementType::Double, std::array{operands[0], graph_.number(0)});
  }
  return cellwise(graph_, Special::Select, type, operands);
}

Value Lowering::membership(const Values& operands, ElementType type) {
  Value found = graph_.number(0);
  for (std::size_t member = 1; member < operands.size(); ++member) {
    const Value equal = cellwise(graph_, BinaryOp::Equal, type, std::array{operands[0], operands[member]});
    found = member == 1 ? equal : cellwise(graph_, BinaryOp::Or, type, std::array{found, equal});
  }
  return found;
}

Lowering::Result Lowering::forest(const PlannedForest& forest) {
  const AxisId along = graph_.new_axis();
  const Result features = stack(forest.features, 0, along);
  const auto rest = need(forest.rest, 0);
  if (!features || !rest) return std::nullopt;
  Value sum = run_forest(graph_, forest, *features, along);
  for (const Value& term : *rest)
    sum = cellwise(graph_, BinaryOp::Add, ElementType::Double, std::array{sum, term});
  return sum;
}

Lowering::Result Lowering::literal(Expr node, ScopeId scope) {
  const ir::Type& type = node.type();
  const AxisId flat = graph_.new_axis();
  const Result cells = stack(node.operands(), scope, flat);
  if (!cells) return std::nullopt;
  Value value = round_to(*cells, type.cell());
  const std::int64_t stride = value.stride(flat);
  std::erase_if(value.axes, [&](const Axis& axis) { return axis.id == flat; });
  for (const Axis& axis : axes_of(type)) value.step({axis.id, axis.size, axis.stride * stride});
  return value;
}

Lowering::Result Lowering::lambda(Visit& visit) {
  const Expr node = visit.node;
  const std::size_t count = node.operands().size() - 1;
  if (visit.inner == 0) {
    auto parameters = need(node.operands().first(count), visit.scope);
    if (!parameters) return std::nullopt;
    for (std::size_t at = 0; at < count; ++at) {
      if (node[at].is_scalar()) (*parameters)[at] = round_to((*parameters)[at], node.type().cell());
    }
    visit.inner = static_cast<ScopeId>(scopes_.size());
    scopes_.push_back({visit.scope, prefers_floats(node[count]), {}, std::move(*parameters)});
  }
  const auto body = need(node.operands().subspan(count), visit.inner);
  return body ? Result(round_to(body->front(), node.type().cell())) : std::nullopt;
}

Lowering::Result Lowering::generate(Visit& visit) {
  const ir::Type& type = visit.node.type();
  if (visit.inner == 0) {
    Scope scope{visit.scope, prefers_floats(visit.node[0]), {}, scopes_[visit.scope].parameters};
    for (const auto& [name, size] : type.dimensions())
      scope.indices.push_back({&name, {graph_.new_axis(), size}});
    visit.inner = static_cast<ScopeId>(scopes_.size());
    scopes_.push_back(std::move(scope));
  }
  const auto body = need(visit.node.operands(), visit.inner);
  if (!body) return std::nullopt;
  Value value = round_to(body->front(), type.cell());
  for (const Index& index : scopes_[visit.inner].indices) {
    const auto axis = std::ranges::find(value.axes, index.axis.id, &Axis::id);
    if (axis != value.axes.end()) axis->id = axis_named(*index.name);
  }
  return value;
}

Lowering::Result Lowering::reduction(Expr node, ScopeId scope) {
  const Expr operand = node[0];
  const auto pairwise = pairwise_operation(node);
  const bool contracts = is_sum_of_products(node);
  auto values = need(pairwise || contracts ? operand.operands() : node.operands(), scope);
  if (!values) return std::nullopt;
  if (pairwise) {
    for (Value& value : *values) value = round_to(value, operand.type().cell());
    return cellwise(graph_, *pairwise, precision_of(node.type().cell()), *values);
  }
  const Axes axes = axes_named(operand.type(), node.names());
  if (contracts) {
    for (Value& value : *values) value = convert(graph_, value, precision_of(operand.type().cell()));
    return contract(graph_, (*values)[0], (*values)[1], axes);
  }
  const Aggregator aggregator = node.aggregator();
  const bool selects = aggregator == Aggregator::Max || aggregator == Aggregator::Min;
  Value& value = values->front();
  if (!axes.empty() && !selects) value = convert(graph_, value, precision_of(node.type().cell()));
  return reduce(graph_, value, aggregator, axes);
}

}  // namespace onnx2expr::eval
