#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::testing {

/// By name.
using Tensors = std::map<std::string, Tensor>;

inline Tensor floats(const Shape& shape, const std::vector<double>& values) {
  return Tensor::from_doubles(ElementType::Float, shape, values);
}
inline Tensor int64s(const Shape& shape, const std::vector<std::int64_t>& values) {
  return Tensor::from_int64s(ElementType::Int64, shape, values);
}

/// The bytes of a model written in ONNX's text syntax, such as
///
///     g (float[2,3] x) => (y) <int64[2] r = {2, 1}> { y = Tile(x, r) }
///
/// Outputs need no type. Text with no `<ir_version: ..., opset_import: [...]>` header imports `opset`,
/// ai.onnx.ml 3 and com.microsoft 1. An initializer that has an input's name takes that input's place, so
/// one text serves with run-time and with constant operands.
std::string model_from_text(std::string_view source, const Tensors& initializers = {}, int opset = 23);

/// An input as the text syntax declares it, such as "float[2,3] x".
std::string declaration(const std::string& name, const Tensor& value);

}  // namespace onnx2expr::testing
