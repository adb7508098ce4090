#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "onnx2expr/tensor.hpp"

/// Functions that make tensors of any element type, on the evaluator's kernels. A large result is written by
/// the threads of oneTBB's current arena. Arguments that do not fit throw an Error.
namespace onnx2expr {

/// The value broadcasts to the shape by NumPy's rules. It converts to the type, which is its own unless
/// given, with saturation: a finite number out of the type's range becomes the nearest one within it.
Tensor full(const Shape& shape, const Tensor& value, std::optional<ElementType> type = {});
Tensor full(const Shape& shape, double value, ElementType type = ElementType::Float);
/// Zeros of the String type are empty strings.
Tensor zeros(const Shape& shape, ElementType type = ElementType::Float);
Tensor ones(const Shape& shape, ElementType type = ElementType::Float);

/// These keep the shape and the dimension names of `like`, and its element type unless one is given.
Tensor full_like(const Tensor& like, const Tensor& value, std::optional<ElementType> type = {});
Tensor full_like(const Tensor& like, double value, std::optional<ElementType> type = {});
Tensor zeros_like(const Tensor& like, std::optional<ElementType> type = {});
Tensor ones_like(const Tensor& like, std::optional<ElementType> type = {});

/// ONNX's Tile: one count for each axis, none of them negative. Keeps the dimension names.
Tensor tile(const Tensor& input, const std::vector<std::int64_t>& repeats);

/// ONNX's GatherND, with Int32 or Int64 indices. A negative index counts from the end, and one out of range
/// is an error.
Tensor gather_nd(const Tensor& data, const Tensor& indices, int batch_dims = 0);

}  // namespace onnx2expr
