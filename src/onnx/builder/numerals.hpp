#pragma once

#include <optional>
#include <string>

#include "onnx/builder/value.hpp"

/// Run-time integers that a Cast has made into text. They stay integers: such a value can be moved, and be
/// compared with known strings, which is a comparison with the integers that those spell.
namespace onnx2expr::graph {

/// A String value with the decimal text of each integer.
Value as_text(const Value& integers);
bool is_numerals(const Value& x);
Value integers_of(const Value& numerals);
/// The integer whose text this is. "07" and "+7" are the text of none.
std::optional<std::int64_t> integer_spelled(const std::string& text);

/// As `equal`, where either side may be numerals.
Value equal_text(const Value& left, const Value& right);
[[noreturn]] void refuse_numerals();

}  // namespace onnx2expr::graph
