#include <algorithm>
#include <array>

#include "eval/kernels/order.hpp"
#include "eval/kernels/reduce.hpp"
#include "eval/plan/operations.hpp"

namespace onnx2expr::eval {
namespace {

using ir::Aggregator;
using ir::BinaryOp;

/// The result of an operation on numbers, or of one that changes nothing.
std::optional<Value> shortcut(Graph& graph, Operation operation, ElementType type,
                              std::span<const Value> operands) {
  const auto first = graph.number_of(operands[0]);
  if (const auto* op = std::get_if<ir::UnaryOp>(&operation); op != nullptr && first) {
    return graph.number(ir::apply(*op, *first), type);
  }
  if (const auto* op = std::get_if<BinaryOp>(&operation)) {
    const auto second = graph.number_of(operands[1]);
    if (first && second) return graph.number(ir::apply(*op, *first, *second), type);
    if (*op == BinaryOp::Mul && (first == 1 || second == 1)) return operands[first == 1 ? 1 : 0];
    if (*op == BinaryOp::Pow && second == 2) {
      return cellwise(graph, BinaryOp::Mul, type, std::array{operands[0], operands[0]});
    }
  }
  if (operation == Operation(Special::Select) && first) return operands[*first != 0 ? 1 : 2];
  return std::nullopt;
}

/// The order of the largest operand, with any other axes outside it, but inside leading documents.
Axes result_order(std::span<const Value> operands) {
  // A value for each document says nothing about the layout of their cells.
  const auto weight = [](const Value& value) {
    return value.axes.size() == 1 && value.has(kDocuments) ? 1 : cells_in(value.axes);
  };
  Axes order = std::ranges::max_element(operands, {}, weight)->order();
  for (const Value& operand : operands) {
    for (const Axis& axis : operand.axes) {
      if (contains(order, axis.id)) continue;
      const bool after_documents = !order.empty() && order.front().id == kDocuments;
      order.insert(order.begin() + (after_documents ? 1 : 0), axis);
    }
  }
  return order;
}

/// The value's other axes as they lie in memory.
Axes kept_axes(const Value& value, const Axes& removed) {
  Axes kept = value.order();
  std::erase_if(kept, [&](const Axis& axis) { return contains(removed, axis.id); });
  return kept;
}

Value reduce_run(Graph& graph, const Value& value, Aggregator aggregator, const Axes& run) {
  const Axes kept = kept_axes(value, run);
  const ElementType type = graph.type_of(value);
  ReduceKernel::Spec spec{type == ElementType::Double, aggregator, cells_in(run), run.back().stride};
  for (const Axis& axis : kept) spec.nest.add(axis.size, {axis.stride});
  return graph.computed(type, configure<ReduceKernel>(std::move(spec)), std::span(&value, 1), kept);
}

Value order_rows(Graph& graph, const Value& value, Aggregator aggregator, const Axes& axes) {
  const Axes kept = kept_axes(value, axes);
  Axes all = kept;
  all.insert(all.end(), axes.begin(), axes.end());
  const Value rows = arrange(graph, value, all);
  const ElementType type = graph.type_of(value);
  const KernelPointer kernel =
      configure<OrderKernel>({type == ElementType::Double, aggregator, cells_in(kept), cells_in(axes)});
  return graph.computed(type, kernel, std::span(&rows, 1), aggregator == Aggregator::Median ? kept : all);
}

}  // namespace

Value cellwise(Graph& graph, Operation operation, ElementType type, std::span<const Value> operands) {
  std::array<Value, 3> storage;
  const std::span values(storage.data(), operands.size());
  std::ranges::transform(operands, values.begin(),
                         [&](const Value& each) { return convert(graph, each, type); });
  if (auto result = shortcut(graph, operation, type, values)) return std::move(*result);

  const Axes order = result_order(values);
  Node node{.kind = Node::Kind::Cellwise, .type = type, .operation = operation};
  for (const Axis& axis : order) node.shape.push_back(axis.size);
  node.operands.reserve(values.size());
  for (Value& value : values) {
    if (const auto number = graph.number_of(value);
        number && graph.node_of(value).kind != Node::Kind::Number) {
      value = graph.number(*number, type);
    }
    // An operand that lies across the result is turned once, in blocks, rather than read cell by cell.
    if (value.axes.size() > 1 && value.has(order.back().id) && value.order().back().id != order.back().id) {
      Axes own = order;
      std::erase_if(own, [&](const Axis& axis) { return !value.has(axis.id); });
      value = arrange(graph, value, own);
    }
    Operand& operand = node.operands.emplace_back(value.node, value.offset);
    operand.strides.reserve(order.size());
    for (const Axis& axis : order) operand.strides.push_back(value.stride(axis.id));
  }
  return graph.add(std::move(node), order);
}

Value reduce(Graph& graph, Value value, Aggregator aggregator, const Axes& axes) {
  const ElementType type = graph.type_of(value);
  const auto count = static_cast<double>(cells_in(axes));
  if (aggregator == Aggregator::Count) return graph.number(count, type);
  if (axes.empty()) return value;
  if (aggregator == Aggregator::Median) return order_rows(graph, value, aggregator, axes);
  if (aggregator == Aggregator::Avg) {
    const std::array operands{reduce(graph, value, Aggregator::Sum, axes), graph.number(count)};
    return cellwise(graph, BinaryOp::Div, type, operands);
  }
  Axes repeats;
  if (aggregator == Aggregator::Sum || aggregator == Aggregator::Prod) {
    for (const Axis& axis : axes) {
      if (!value.has(axis.id)) repeats.push_back({axis.id, axis.size, 0});
    }
  }
  while (true) {
    // Outer axes go first, several at once where they form one run: whole vectors of results then add up.
    Axes run;
    for (const Axis& axis : value.order()) {
      const bool continues = run.empty() || run.back().stride == axis.size * axis.stride;
      if (contains(axes, axis.id) && continues) run.push_back(axis);
    }
    if (run.empty()) break;
    value = reduce_run(graph, value, aggregator, run);
  }
  return repeats.empty() ? value : reduce_run(graph, value, aggregator, repeats);
}

Value rank_cells(Graph& graph, const Value& value, Aggregator first, const Axes& axes) {
  return order_rows(graph, value, first, axes);
}

}  // namespace onnx2expr::eval
