#include "io/data/cells.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "io/data/documents.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::array<std::string_view, 8> kMissing{"", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"};

[[noreturn]] void refuse_number(std::string_view text, bool decimal_comma) {
  std::string_view advice;
  if (parse_number(text, !decimal_comma)) {
    advice = decimal_comma ? "; leave out --decimal-comma, or save the file with no thousands separator"
                           : "; if that is a decimal comma, add --decimal-comma";
  }
  fail(ErrorKind::BadData, "expected a number, but found '{:.40}'{}", text, advice);
}

constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;

bool is_exact(std::int64_t value) { return value >= -kLargestExact && value <= kLargestExact; }
bool is_exact(std::uint64_t value) { return value <= kLargestExact; }
/// As a double, 2^53 may be what is left of 2^53 + 1.
bool is_exact(double value) { return !(std::fabs(value) >= kLargestExact); }

[[noreturn]] void refuse_inexact(std::string_view value) {
  fail(ErrorKind::BadData,
       "{:.40} is too large: Vespa computes in doubles, which hold integers only up to 2^53. Give such ids "
       "smaller numbers before they reach the model",
       value);
}

template <class Cell>
void require_exact(std::span<const Cell> cells) {
  for (const Cell cell : cells) {
    if (!is_exact(cell)) refuse_inexact(text("{}", cell));
  }
}

/// Returns their number.
std::int64_t for_each_item(std::string_view list, const auto& take) {
  constexpr std::string_view kSeparators = "[], \t\r\n";
  std::int64_t found = 0;
  for (std::size_t start = list.find_first_not_of(kSeparators); start != std::string_view::npos; ++found) {
    const std::size_t end = list.find_first_of(kSeparators, start);
    take(found, list.substr(start, end - start));
    start = list.find_first_not_of(kSeparators, end);
  }
  return found;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, bool decimal_comma) {
  if (!decimal_comma) {
    if (const auto number = parse_all<double>(text)) return number;
  }
  std::string plain = lower_case(trimmed(text));
  if (plain.starts_with('+') && plain.size() > 1) plain.erase(0, 1);
  if (decimal_comma) {
    if (plain.contains('.')) return std::nullopt;
    std::ranges::replace(plain, ',', '.');
  }
  if (std::ranges::contains(kMissing, plain)) return std::numeric_limits<double>::quiet_NaN();
  if (plain == "true" || plain == "false") return plain == "true" ? 1 : 0;
  return parse_all<double>(plain);
}

void store_integer(Tensor& tensor, std::int64_t offset, std::int64_t value) {
  if (!is_exact(value)) refuse_inexact(std::to_string(value));
  if (value < 0 && tensor.element_type() == ElementType::UInt64)
    fail(ErrorKind::BadData, "expected uint64, but found {}", value);
  tensor.mutable_cells<std::int64_t>()[static_cast<std::size_t>(offset)] = value;
}

void store_number(Tensor& tensor, std::int64_t offset, double value) {
  const ElementType type = tensor.element_type();
  const auto cell = static_cast<std::size_t>(offset);
  if (type == ElementType::Float) {
    tensor.mutable_cells<float>()[cell] = static_cast<float>(value);
  } else if (type == ElementType::Double) {
    tensor.mutable_cells<double>()[cell] = value;
  } else if (type == ElementType::Int64 && is_exact(value) && value == std::trunc(value)) {
    tensor.mutable_cells<std::int64_t>()[cell] = static_cast<std::int64_t>(value);
  } else {
    copy_cells(converted(Tensor::borrow(ElementType::Double, {}, &value), type), tensor, offset);
  }
}

void store_text(Tensor& tensor, std::int64_t offset, std::string_view text, bool decimal_comma) {
  const auto cell = static_cast<std::size_t>(offset);
  if (tensor.element_type() == ElementType::String) {
    tensor.mutable_cells<std::string>()[cell] = text;
    return;
  }
  const bool is_wide = is_wide_integer(tensor.element_type());
  if (is_wide) {
    if (const auto whole = parse_all<std::int64_t>(text)) return store_integer(tensor, offset, *whole);
  }
  const std::optional<double> number = parse_number(text, decimal_comma);
  if (!number) refuse_number(text, decimal_comma);
  if (is_wide && !is_exact(*number)) refuse_inexact(trimmed(text));
  store_number(tensor, offset, *number);
}

std::int64_t count_in_list(std::string_view text) {
  return for_each_item(text, [](std::int64_t /*position*/, std::string_view /*item*/) {});
}

void store_list(Tensor& tensor, std::int64_t offset, std::int64_t count, std::string_view text) {
  const std::int64_t found = for_each_item(text, [&](std::int64_t position, std::string_view item) {
    if (position < count) store_text(tensor, offset + position, item);
  });
  if (found != count) fail(ErrorKind::BadData, "expected a list of {} numbers, but found {}", count, found);
}

void require_exact_integers(const Tensor& values) {
  switch (values.element_type()) {
    case ElementType::Int64: return require_exact(values.cells<std::int64_t>());
    case ElementType::UInt64: return require_exact(values.cells<std::uint64_t>());
    case ElementType::BFloat16:
    case ElementType::Float:
    case ElementType::Double: return require_exact(values.cast(ElementType::Double).cells<double>());
    default: return;
  }
}

Tensor converted(const Tensor& values, ElementType type) {
  if (is_wide_integer(type)) require_exact_integers(values);
  if (values.element_type() == type) return values;
  if (values.element_type() == ElementType::Ragged)
    fail(ErrorKind::BadData, "expected a regular array, but its parts differ in length");
  if (type == ElementType::String) fail(ErrorKind::BadData, "expected text, but found a number");
  if (values.element_type() == ElementType::String) {
    Tensor numbers(type, values.shape());
    std::int64_t offset = 0;
    for (const std::string& cell : values.cells<std::string>()) store_text(numbers, offset++, cell);
    return numbers;
  }
  Tensor result = values.cast(type);
  if (is_floating(type)) return result;
  for (std::int64_t offset = 0; offset < values.size(); ++offset) {
    const double value = values.at(offset);
    if (std::isnan(value))
      fail(ErrorKind::BadData, "the value is missing, and {} has no missing value", to_string(type));
    if (value != result.at(offset))
      fail(ErrorKind::BadData, "expected {}, but found {}", to_string(type), value);
  }
  return result;
}

}  // namespace onnx2expr::io
