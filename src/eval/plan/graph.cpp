#include "eval/plan/graph.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/rounding.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::eval {

std::int64_t Value::stride(AxisId id) const {
  const auto axis = std::ranges::find(axes, id, &Axis::id);
  return axis == axes.end() ? 0 : axis->stride;
}

void Value::step(const Axis& axis) {
  if (axis.size == 1 || axis.stride == 0) return;
  const auto present = std::ranges::find(axes, axis.id, &Axis::id);
  if (present == axes.end()) return axes.push_back(axis);
  present->stride += axis.stride;
  if (present->stride == 0) axes.erase(present);
}

Axes Value::order() const {
  Axes sorted = axes;
  std::ranges::sort(sorted, {}, [](const Axis& axis) { return std::pair(-std::abs(axis.stride), axis.id); });
  return sorted;
}

std::int64_t cells_in(const Axes& axes) {
  std::int64_t cells = 1;
  for (const Axis& axis : axes) {
    if (__builtin_mul_overflow(cells, axis.size, &cells)) return INT64_MAX;
  }
  return cells;
}

bool contains(const Axes& axes, AxisId id) { return std::ranges::find(axes, id, &Axis::id) != axes.end(); }

Axes packed(Axes axes) {
  const std::int64_t cells = cells_in(axes);
  if (cells > limits::kCells) {
    fail(ErrorKind::Limit, "evaluating this needs a tensor of {} cells, and the limit is {}", cells,
         limits::kCells);
  }
  std::erase_if(axes, [](const Axis& axis) { return axis.size == 1; });
  std::int64_t stride = cells;
  for (Axis& axis : axes) axis.stride = stride /= axis.size;
  return axes;
}

std::optional<double> Graph::number_of(const Value& value) const {
  const Node& node = node_of(value);
  if (node.kind == Node::Kind::Number) return node.number;
  if (node.kind == Node::Kind::Stored && value.axes.empty()) return node.stored->at(value.offset);
  return std::nullopt;
}

Value Graph::add(Node node, const Axes& order) {
  Value value{static_cast<NodeId>(nodes_.size()), 0, packed(order)};
  node.cells = cells_in(order);
  for (const Operand& operand : node.operands) node.stage = std::max(node.stage, nodes_[operand.node].stage);
  nodes_.push_back(std::move(node));
  return value;
}

Value Graph::number(double value) {
  return number(value, ir::is_float(value) ? ElementType::Float : ElementType::Double);
}

Value Graph::number(double value, ElementType type) {
  const double rounded = type == ElementType::Float ? static_cast<float>(value) : value;
  return add({.kind = Node::Kind::Number, .type = type, .number = rounded}, {});
}

Value Graph::stored(const Tensor& cells, const Axes& order) {
  return add({.kind = Node::Kind::Stored, .type = cells.element_type(), .stored = cells}, order);
}

Value Graph::computed(ElementType type, KernelPointer kernel, std::span<const Value> inputs,
                      const Axes& order) {
  Node node{.type = type, .writes = {{std::move(kernel)}}};
  node.operands.reserve(inputs.size());
  for (const Value& input : inputs) node.operands.push_back({input.node, input.offset});
  return add(std::move(node), order);
}

}  // namespace onnx2expr::eval
