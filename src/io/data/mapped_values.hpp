#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/data/json.hpp"
#include "ir/type.hpp"

/// The value of a tensor with mapped dimensions has a row for each combination of labels. Its cells are
/// floats or doubles, with the values that Vespa stores in the type's own.
namespace onnx2expr::io {

/// The shape of such a value with so many rows.
Shape shape_of_rows(const ir::Type& type, std::int64_t rows);
/// The value of an unset tensor.
Tensor no_rows(const ir::Type& type);
/// These cells, which fill whole rows, as Vespa stores them. The rows have no labels.
Tensor stored_rows(const ir::Type& type, const Tensor& cells);

/// From any form that a feed, a query or a result has for it. Null is an unset tensor.
Tensor mapped_in_json(const ir::Type& type, Json value);
/// Whether it is an object, an empty list, or a list of objects: anything but plain values.
bool holds_addresses(Json value);
/// From text such as "{a:[1,2]}" or "{{k:a,x:0}:1}", either of which may follow its type.
Tensor mapped_in_literal(const ir::Type& type, std::string_view literal);

}  // namespace onnx2expr::io
