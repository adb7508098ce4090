#pragma once

#include "onnx/builder/indexing.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/selections.hpp"

/// What the builder's operations of these names do where an operand or the result has a selection.
namespace onnx2expr::graph::selected {

Value remap(const Value& x, const Shape& shape, const std::function<Indices(const Indices&)>& source);
/// Absent unless the reshape merges or splits a selection's rows, or gives them another size.
Value reshape(const Value& x, Shape shape);
Value concat(const Values& parts, std::int64_t axis);

Value gather(const Value& data, const Value& indices, int axis);
Value gather_elements(const Value& data, const Value& indices, int axis);
Value gather_nd(const Value& data, const Value& indices, std::int64_t batch_dims);
Value scatter_elements(const Value& data, const Value& indices, const Value& updates, int axis,
                       Combine combine);
Value scatter_nd(const Value& data, const Value& indices, const Value& updates, Combine combine);

Value reduce(const Value& x, Aggregator aggregator, const Integers& axes);
Values top_k(const Value& x, Aggregator extreme, int axis, std::int64_t count);
Value contract(std::vector<Factor> factors, const Integers& output, const Shape& shape);

}  // namespace onnx2expr::graph::selected
