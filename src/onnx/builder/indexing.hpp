#pragma once

#include "onnx/builder/value.hpp"

/// Data movement by indices that are values. They may count from the end. A constant index out of range is an
/// error; a run-time one reads zeros, and writes nothing.
namespace onnx2expr::graph {

/// Indices that are safe to peek with: each in [0, size), or `size` itself if it was out of range.
Value normalize_indices(const Value& indices, std::int64_t size);

/// As the ONNX operators.
Value gather(const Value& data, const Value& indices, std::int64_t axis = 0);
Value gather_elements(const Value& data, const Value& indices, std::int64_t axis);
Value gather_nd(const Value& data, const Value& indices, std::int64_t batch_dims = 0);

/// What becomes of several values for one cell. With Replace, the last stays.
enum class Combine : std::uint8_t { Replace, Add, Multiply, Max, Min };
/// `is_active`, if given, has a Bool for each index or tuple, and only those where it is true are written.
Value scatter_elements(const Value& data, const Value& indices, const Value& updates, std::int64_t axis,
                       Combine combine = Combine::Replace, const Value& is_active = {});
Value scatter_nd(const Value& data, const Value& indices, const Value& updates,
                 Combine combine = Combine::Replace, const Value& is_active = {});

}  // namespace onnx2expr::graph
