#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "onnx2expr/tensor.hpp"

/// Puts the user's values into tensors. A value that a cell cannot hold is an error, never a nearby value.
namespace onnx2expr::io {

/// The usual spellings of a missing value, and an empty cell, give NaN.
std::optional<double> parse_number(std::string_view text, bool decimal_comma = false);

/// For an Int64 or a UInt64 tensor.
void store_integer(Tensor& tensor, std::int64_t offset, std::int64_t value);
void store_number(Tensor& tensor, std::int64_t offset, double value);
/// Text for a String tensor, and a number for any other.
void store_text(Tensor& tensor, std::int64_t offset, std::string_view text, bool decimal_comma = false);
/// For a Ragged tensor.
inline void store_rows(Tensor& tensor, std::int64_t offset, Tensor rows) {
  tensor.mutable_cells<Tensor>()[static_cast<std::size_t>(offset)] = std::move(rows);
}
/// The numbers in a list that is written as for `store_list`.
std::int64_t count_in_list(std::string_view text);
/// Stores `count` numbers, written as "[1, 2]", "[[1. 2.]]" or "1 2".
void store_list(Tensor& tensor, std::int64_t offset, std::int64_t count, std::string_view text);

/// Vespa computes in doubles, so an input of such a type holds only integers within 2^53.
inline bool is_wide_integer(ElementType type) {
  return type == ElementType::Int64 || type == ElementType::UInt64;
}
/// Throws if a value is past that.
void require_exact_integers(const Tensor& values);

Tensor converted(const Tensor& values, ElementType type);

}  // namespace onnx2expr::io
