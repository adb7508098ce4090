#pragma once

#include <string_view>

/// What Vespa takes as a name.
namespace onnx2expr::ir {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
/// An ASCII letter, a digit or `_`.
inline bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
         letter == '_';
}
/// Word letters, with no digit first.
bool is_identifier(std::string_view name);

/// In any case of letters.
bool is_reserved_field_name(std::string_view name);

}  // namespace onnx2expr::ir
