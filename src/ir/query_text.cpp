#include "ir/query_text.hpp"

#include <locale.h>  // NOLINT(modernize-deprecated-headers): newlocale is POSIX, not C++

#include <cerrno>
#include <cstdlib>
#include <string>

#include "ir/operators.hpp"
#include "ir/words.hpp"

namespace onnx2expr::ir {
namespace {

struct Parsed {
  double number = 0;
  bool is_in_range = true;
};

/// If `strtod` takes all of the text, which it does with the empty one.
std::optional<Parsed> parsed_in_c(std::string_view text) {
  static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const double number = strtod_l(terminated.c_str(), &end, kPlain);
  if (end != terminated.c_str() + terminated.size()) return std::nullopt;
  return Parsed{number, errno == 0};
}

}  // namespace

std::optional<double> number_in_java(std::string_view text) {
  const auto is_blank = [](unsigned char letter) { return letter <= ' '; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  const std::string_view unsigned_text = text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  if (unsigned_text != "NaN" && unsigned_text != "Infinity") {
    if (unsigned_text.empty() || !(is_digit(unsigned_text.front()) || unsigned_text.front() == '.'))
      return std::nullopt;
    const bool is_hexadecimal = unsigned_text.starts_with("0x") || unsigned_text.starts_with("0X");
    if (is_hexadecimal && text.find_first_of("pP") == std::string_view::npos) return std::nullopt;
    if (std::string_view("dDfF").contains(text.back())) text.remove_suffix(1);
  }
  return parsed_in_c(text).transform([](Parsed parsed) { return parsed.number; });
}

std::optional<double> number_in_query(std::string_view text) {
  if (const std::optional<double> number = number_in_java(text)) return number;
  const std::optional<Parsed> parsed = parsed_in_c(text);
  return parsed && parsed->is_in_range ? std::optional(parsed->number) : std::nullopt;
}

std::string_view string_in_query(std::string_view text) {
  return text.substr(text.starts_with('\'') ? 1 : 0);
}

double value_in_query(std::string_view text) {
  return number_in_query(text).value_or(string_value(string_in_query(text)));
}

}  // namespace onnx2expr::ir
