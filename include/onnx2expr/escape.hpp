#pragma once

#include <string>
#include <string_view>

/// Names and ids come from the user's files, and may be any bytes. These keep them text wherever they go.
namespace onnx2expr {

/// Each byte that is not part of UTF-8 is spelled out, as in "\xe9".
std::string as_utf8(std::string_view bytes);
/// For a terminal: also spells out control characters, other than the tab and the line feed.
std::string printable(std::string_view bytes);
/// A JSON string, with its quotes. It is also printable.
std::string json_string(std::string_view bytes);
/// A cell of a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string csv_cell(std::string_view bytes);

}  // namespace onnx2expr
