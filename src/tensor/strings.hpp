#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/suggestion.hpp"

namespace onnx2expr {

/// Without the white space at its ends.
std::string_view trimmed(std::string_view text);
/// Changes only ASCII letters, whatever the locale.
std::string lower_case(std::string_view text);

/// The number, if that is all of the text.
template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// For a message: "'a', 'b'", "none", or the first of many and a count of the rest.
std::string quoted_names(const std::vector<std::string>& names);
/// For a message about a name that is not known: `quoted_names`, followed by `did_you_mean`.
std::string names_to_choose(std::string_view typed, const std::vector<std::string>& known);

}  // namespace onnx2expr
