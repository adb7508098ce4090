#pragma once

#include <optional>
#include <string_view>

/// What Vespa makes of the text that a query gives for a scalar input.
namespace onnx2expr::ir {

/// The number that the container reads, as Java does: "30d" and " 2F" are numbers, but "inf" is not.
std::optional<double> number_in_java(std::string_view text);

/// The number that an expression sees in place of the text, if the container or the content node reads one.
std::optional<double> number_in_query(std::string_view text);
/// Any other text is a string, less a leading apostrophe.
std::string_view string_in_query(std::string_view text);

/// That number, or else the `string_value` of that string.
double value_in_query(std::string_view text);

}  // namespace onnx2expr::ir
