#pragma once

#include <string>
#include <string_view>

#include "io/content.hpp"
#include "ir/type.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/tensor.hpp"

/// Constants in the forms that Vespa reads. Each keeps every bit of every cell but a NaN's.
/// A tensor has its type's shape and cells, and a mapped one a leading axis of labelled rows.
/// The readers throw ErrorKind::BadData.
namespace onnx2expr::app {

/// For example ".json.lz4".
std::string_view extension_of(ConstantFormat format);
ConstantFormat format_of_file(std::string_view path);

io::Content encode_constant(const ir::Type& type, const Tensor& value, ConstantFormat format);
Tensor decode_constant(const ir::Type& type, std::string bytes, ConstantFormat format);

/// A `constants` block takes only finite cells. Its labels have no escapes, and deployment writes the value
/// out again in a form that suits only some types.
bool can_be_inline(const ir::Type& type, const Tensor& value);
/// For such a block, which takes no exponents: nested lists, or a map from each label to its cells.
std::string encode_inline(const ir::Type& type, const Tensor& value);

void write_json(const ir::Type& type, const Tensor& value, const io::Sink& sink);
/// Reads the `values`, `cells` and `blocks` forms, and the bare ones of `encode_inline`.
Tensor decode_json(const ir::Type& type, std::string json);

void write_tbf(const ir::Type& type, const Tensor& value, const io::Sink& sink);
Tensor decode_tbf(const ir::Type& type, std::string_view bytes);

}  // namespace onnx2expr::app
