#pragma once

#include <string>
#include <string_view>

#include "io/content.hpp"
#include "ir/type.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/tensor.hpp"

/// Dense constants in the forms that Vespa reads. Each keeps every bit of every cell but a NaN's.
/// A tensor has its type's shape and cells. The readers throw ErrorKind::BadData.
namespace onnx2expr::app {

/// For example ".json.lz4".
std::string_view extension_of(ConstantFormat format);
ConstantFormat format_of_file(std::string_view path);

io::Content encode_constant(const ir::Type& type, const Tensor& value, ConstantFormat format);
Tensor decode_constant(const ir::Type& type, std::string bytes, ConstantFormat format);

/// Nested lists for a `constants` block, which takes neither exponents nor cells that are not finite.
std::string encode_inline(const Tensor& value);

void write_json(const Tensor& value, const io::Sink& sink);
/// Reads the `values` form, the `cells` form, and the bare lists of `encode_inline`.
Tensor decode_json(const ir::Type& type, std::string json);

void write_tbf(const ir::Type& type, const Tensor& value, const io::Sink& sink);
Tensor decode_tbf(const ir::Type& type, std::string_view bytes);

}  // namespace onnx2expr::app
