#pragma once

#include <functional>

#include "onnx/builder/builder.hpp"

/// What the builder's operations do for values that have a variable axis. Its positions are their rows.
namespace onnx2expr::graph {

/// The compact expression, with a dimension for each of these axes that is larger than 1.
Expr spread(const Value& x, const Integers& axes);

/// `remap`, where either shape is variable.
Value remap_rows(const Value& x, const Shape& shape, const std::function<Indices(const Indices&)>& source);
/// `reduce`, which keeps the axes.
Value reduce_rows(const Value& x, ir::Aggregator aggregator, const Integers& axes);
/// Over no rows, Vespa's reductions give 0, or no rows. This gives `identity` in each cell instead, where any
/// of the `reduced` sizes is 0.
Value unless_empty(const Value& result, const Shape& reduced, double identity);

/// As the ONNX operators, where the data or the indices are variable.
Value gather_rows(const Value& data, const Value& indices, int axis);
Value gather_elements_of_rows(const Value& data, const Value& indices, int axis);

/// An Int64 scalar, whether the size is fixed or not.
Value size_as_value(Builder& builder, std::int64_t size);
/// Raises the numbers that are so low that they would pass for variable sizes.
Integers as_fixed_sizes(Integers numbers);
/// The cells of a list that `Shape` has given rise to, each a number or a variable size.
Integers sizes_in(const Value& list);

}  // namespace onnx2expr::graph
