#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "onnx2expr/tensor.hpp"

/// Puts the user's values into tensors. A value that a cell cannot hold is an error, never a nearby value.
namespace onnx2expr::verify {

/// The usual spellings of a missing value, and an empty cell, give NaN.
std::optional<double> parse_number(std::string_view text, bool decimal_comma = false);

void store_number(Tensor& tensor, std::int64_t offset, double value);
/// Text for a String tensor, and a number for any other.
void store_text(Tensor& tensor, std::int64_t offset, std::string_view text, bool decimal_comma = false);
/// Stores `count` numbers, written as "[1, 2]", "[[1. 2.]]" or "1 2".
void store_list(Tensor& tensor, std::int64_t offset, std::int64_t count, std::string_view text);

Tensor converted(const Tensor& values, ElementType type);

}  // namespace onnx2expr::verify
