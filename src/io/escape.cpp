#include "onnx2expr/escape.hpp"

#include <simdjson.h>

#include <algorithm>

#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace {

constexpr unsigned char kDelete = 0x7f;
/// UTF-8 writes the control characters U+0080 to U+009F as this byte, followed by their own number.
constexpr char kBeforeHighControl = '\xc2';
constexpr unsigned char kLastHighControl = 0x9f;
constexpr std::size_t kLongestCharacter = 4;

/// The bytes of the first character; 0 if they are not UTF-8.
std::size_t character_size(std::string_view bytes) {
  for (std::size_t size = 1; size <= std::min(bytes.size(), kLongestCharacter); ++size) {
    if (simdjson::validate_utf8(bytes.data(), size)) return size;
  }
  return 0;
}

bool is_plain(unsigned char letter) {
  return (letter >= ' ' && letter < kDelete) || letter == '\n' || letter == '\t';
}

/// With no early exit, the compiler tests many bytes at once.
bool is_all_plain(std::string_view bytes) {
  unsigned char others = 0;
  for (const unsigned char letter : bytes) others |= is_plain(letter) ? 0 : 1;
  return others == 0;
}

bool is_formula(std::string_view cell) {
  const std::string_view start = trimmed(cell);
  if (start.empty() || !std::string_view("=+-@").contains(start.front())) return false;
  const std::string_view rest = start.substr(1);
  const bool has_sign = start.front() == '+' || start.front() == '-';
  return !has_sign || rest.find_first_of("0123456789.") != 0 || !parse_all<double>(rest);
}

}  // namespace

std::string as_utf8(std::string_view bytes) {
  if (simdjson::validate_utf8(bytes)) return std::string(bytes);
  std::string valid;
  while (!bytes.empty()) {
    const std::size_t size = character_size(bytes);
    valid += size > 0 ? bytes.substr(0, size) : text("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    bytes.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return valid;
}

std::string printable(std::string_view bytes) {
  if (is_all_plain(bytes)) return std::string(bytes);
  std::string shown;
  for (const unsigned char letter : as_utf8(bytes)) {
    const bool is_high_control = shown.ends_with(kBeforeHighControl) && letter <= kLastHighControl;
    if (is_high_control) shown.pop_back();
    if (is_high_control || letter == kDelete) {
      // JSON may hold these as they are, and stays valid with this spelling.
      shown += text("\\u{:04x}", letter);
    } else if (letter < ' ' && !is_plain(letter)) {
      shown += text("\\x{:02x}", letter);
    } else {
      shown += static_cast<char>(letter);
    }
  }
  return shown;
}

std::string json_string(std::string_view bytes) {
  simdjson::builder::string_builder builder(bytes.size() + 2);
  builder.escape_and_append_with_quotes(as_utf8(bytes));
  return printable(builder.view().value());
}

std::string csv_cell(std::string_view bytes) {
  std::string cell(is_formula(bytes) ? "'" : "");
  cell += bytes;
  // Some spreadsheets split at semicolons or tabs, where a formula could then begin.
  const auto needs_quotes = [](char letter) {
    return letter == ',' || letter == ';' || letter == '"' || letter == '\t' || letter == '\r' ||
           letter == '\n';
  };
  if (std::ranges::none_of(cell, needs_quotes)) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace onnx2expr
