#include <algorithm>
#include <array>

#include "eval/kernels/convert.hpp"
#include "eval/kernels/copy.hpp"
#include "eval/plan/operations.hpp"

namespace onnx2expr::eval {
namespace {

KernelPointer copy_kernel(ElementType type, const Axes& destination, const Value& source) {
  CopyKernel::Spec spec{static_cast<std::int64_t>(byte_size(type))};
  for (const Axis& axis : destination) spec.nest.add(axis.size, {axis.stride, source.stride(axis.id)});
  return configure<CopyKernel>(std::move(spec));
}

/// A span of a node's cells, converted.
NodeId convert_cells(Graph& graph, NodeId node, std::int64_t first, std::int64_t cells, ElementType type) {
  const auto [known, is_new] =
      graph.derived().try_emplace({-1 - std::to_underlying(type), node, first, cells});
  if (is_new) {
    const KernelPointer kernel = configure<ConvertKernel>({graph[node].type, type, cells});
    known->second = graph.computed(type, kernel, std::array{Value{node, first}}, {{.size = cells}}).node;
  }
  return known->second;
}

/// Documents first, then the order of the largest piece, with other axes placed as `preferred` has them.
Axes concat_order(std::span<const Piece> pieces, const Axis& along, const Axes& preferred) {
  const auto cells = [](const Piece& piece) { return cells_in(piece.value.axes); };
  Axes order = std::ranges::max_element(pieces, {}, cells)->value.order();
  const auto place_of = [&](const Axis& axis) -> std::ptrdiff_t {
    if (axis.id == kDocuments) return -2;
    const auto found = std::ranges::find(preferred, axis.id, &Axis::id);
    return found == preferred.end() ? -1 : found - preferred.begin();
  };
  const auto include = [&](const Axis& axis) {
    if (contains(order, axis.id)) return;
    order.insert(
        std::ranges::find_if(order, [&](const Axis& next) { return place_of(next) > place_of(axis); }), axis);
  };
  include(along);
  for (const Piece& piece : pieces) std::ranges::for_each(piece.value.axes, include);
  std::ranges::find(order, along.id, &Axis::id)->size = along.size;
  return order;
}

}  // namespace

Value arrange(Graph& graph, const Value& value, const Axes& order) {
  Axes axes = packed(order);
  if (std::ranges::all_of(axes, [&](const Axis& axis) { return value.stride(axis.id) == axis.stride; })) {
    return {value.node, value.offset, std::move(axes)};
  }
  std::vector<std::int64_t> key{value.node, value.offset};
  for (const Axis& axis : axes) key.insert(key.end(), {axis.size, value.stride(axis.id)});
  const auto [known, is_new] = graph.derived().try_emplace(std::move(key));
  if (is_new) {
    const ElementType type = graph.type_of(value);
    known->second = graph.computed(type, copy_kernel(type, axes, value), std::span(&value, 1), axes).node;
  }
  return {known->second, 0, std::move(axes)};
}

Value convert(Graph& graph, const Value& value, ElementType type) {
  const Node& node = graph.node_of(value);
  if (node.type == type) return value;
  if (const auto number = graph.number_of(value)) return graph.number(*number, type);
  // Where several views each read a little of a node, as features do, one conversion serves them all.
  constexpr std::int64_t kMostUnusedPerCell = 256;
  const std::int64_t cells = cells_in(value.axes);
  if (node.cells <= 2 * cells || (value.axes.size() <= 1 && node.cells <= kMostUnusedPerCell * cells)) {
    return {convert_cells(graph, value.node, 0, node.cells, type), value.offset, value.axes};
  }
  const Value dense = arrange(graph, value, value.order());
  return {convert_cells(graph, dense.node, dense.offset, cells, type), 0, dense.axes};
}

ElementType common_type(const Graph& graph, std::span<const Value> values) {
  const auto is_double = [&](const Value& value) { return graph.type_of(value) == ElementType::Double; };
  return std::ranges::any_of(values, is_double) ? ElementType::Double : ElementType::Float;
}

Value concatenate(Graph& graph, std::span<const Piece> pieces, AxisId along, const Axes& axes) {
  if (pieces.size() == 1) return pieces.front().value;
  std::int64_t size = 0;
  for (const Piece& piece : pieces) size += piece.size;
  return concatenate_in_order(graph, pieces, along, concat_order(pieces, {along, size}, axes));
}

Value concatenate_in_order(Graph& graph, std::span<const Piece> pieces, AxisId along, const Axes& order) {
  Node node;
  for (const Piece& piece : pieces) {
    if (graph.type_of(piece.value) == ElementType::Double) node.type = ElementType::Double;
  }
  Axes destination = packed(order);
  Axis& part = *std::ranges::find(destination, along, &Axis::id);
  std::int64_t start = 0;
  for (const Piece& piece : pieces) {
    const Value source = convert(graph, piece.value, node.type);
    part.size = piece.size;
    node.operands.push_back({source.node, source.offset});
    node.writes.push_back({copy_kernel(node.type, destination, source), start * part.stride});
    start += piece.size;
  }
  return graph.add(std::move(node), order);
}

}  // namespace onnx2expr::eval
