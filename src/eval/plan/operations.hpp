#pragma once

#include <span>
#include <vector>

#include "eval/plan/graph.hpp"

/// Operations on views. Each chooses the layout of its result, and a kernel to suit its operands' layouts.
namespace onnx2expr::eval {

/// The value with its cells consecutive in this order, copied only if need be. The order has all the value's
/// axes, and the cells repeat along any others.
Value arrange(Graph& graph, const Value& value, const Axes& order);

/// Rounds to Float, or widens to Double.
Value convert(Graph& graph, const Value& value, ElementType type);

/// Float if that holds all the values, or else Double.
ElementType common_type(const Graph& graph, std::span<const Value> values);

/// Converts the operands to the type, and computes in it.
Value cellwise(Graph& graph, Operation operation, ElementType type, std::span<const Value> operands);

struct Piece {
  Value value;
  std::int64_t size = 1;
};

/// `axes` lists the axes of the result in the order to prefer, and may leave any out.
Value concatenate(Graph& graph, std::span<const Piece> pieces, AxisId along, const Axes& axes);

/// Always a new node, with its cells in the given order.
Value concatenate_in_order(Graph& graph, std::span<const Piece> pieces, AxisId along, const Axes& order);

/// An index, and the axis of the source that it picks along.
struct Pick {
  Value index;
  AxisId axis = 0;
  std::int64_t size = 1;
};

/// An index is cut toward zero, and gives 0 if out of range.
Value peek(Graph& graph, Value source, std::span<const Pick> picks);

/// Computes in the value's type.
Value reduce(Graph& graph, Value value, ir::Aggregator aggregator, const Axes& axes);

/// The sum of the products along `axes`. Both values have one type.
Value contract(Graph& graph, Value left, Value right, const Axes& axes);

/// Each cell's rank among the cells along `axes`.
Value rank_cells(Graph& graph, const Value& value, ir::Aggregator first, const Axes& axes);

}  // namespace onnx2expr::eval
