#include "io/data/attributes.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "io/data/cells.hpp"
#include "ir/operators.hpp"
#include "ir/query_text.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

using Output = app::Leaf::Output;

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

/// Vespa takes the digits that a feature's parameter starts with, and 0 if there are none.
std::int64_t leading_integer(std::string_view text) {
  const bool is_hexadecimal = text.size() > 2 && (text.starts_with("0x") || text.starts_with("0X"));
  if (is_hexadecimal) text.remove_prefix(2);
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, is_hexadecimal ? 16 : 10);
  return number;
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  return parse_all<std::int64_t>(text.substr(text.starts_with('+') ? 1 : 0));
}

std::optional<std::int64_t> integer_in(Json value) {
  if (value.is_int64()) return std::int64_t(value);
  if (value.is_string()) return integer_in(std::string_view(value));
  if (value.is_bool()) return bool(value) ? 1 : 0;
  const bool is_whole = value.is_double() && double(value) == std::trunc(double(value));
  if (!is_whole || std::fabs(double(value)) >= 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(double(value));
}

void store_string(Tensor& input, std::int64_t offset, std::string_view string) {
  if (input.element_type() == ElementType::String) return store_text(input, offset, string);
  store_number(input, offset, ir::string_value(string));
}

/// Where Vespa has no value to give, it gives 0 even for a string.
void store_nothing(Tensor& input, std::int64_t offset) {
  if (input.element_type() == ElementType::String) return store_text(input, offset, "");
  store_number(input, offset, 0);
}

std::size_t count_in(Json collection) {
  // simdjson's own count stops at 2^24.
  const auto count = [](const auto& items) {
    std::size_t found = 0;
    for (auto item = items.begin(); item != items.end(); ++item) ++found;
    return found;
  };
  return collection.is_array() ? count(simdjson::dom::array(collection))
                               : count(simdjson::dom::object(collection));
}

}  // namespace

AttributeReader::AttributeReader(const app::Leaf& leaf)
    : type_(leaf.field.type),
      collection_(leaf.field.collection()),
      output_(leaf.output),
      key_(leaf.key),
      whole_key_(leading_integer(leaf.key)),
      tensor_(leaf.node.type(), leaf.node.type().cell_count()) {
  static const std::map<std::string, Basic> kBasics{
      {"bool", Basic::Bool},   {"byte", Basic::Byte},     {"int", Basic::Int},     {"long", Basic::Long},
      {"float", Basic::Float}, {"float16", Basic::Float}, {"string", Basic::Text}, {"uri", Basic::Text}};
  if (const auto known = kBasics.find(leaf.field.value_type()); known != kBasics.end())
    basic_ = known->second;
  if (type_.starts_with("tensor")) basic_ = Basic::Tensor;
}

void AttributeReader::store(Json field, Tensor& input, std::int64_t offset) const {
  if (field.is_null()) return store_unset(input, offset);
  if (collection_ == app::Collection::Single) return store_value(field, input, offset);
  const bool is_array = collection_ == app::Collection::Array;
  if (is_array ? !field.is_array() : !field.is_object())
    refuse_json(text("{} for the {}", is_array ? "a list" : "an object of weights", type_), field);
  if (key_.empty()) return store_number(input, offset, static_cast<double>(count_in(field)));
  is_array ? store_element(field, input, offset) : store_entry(field, input, offset);
}

void AttributeReader::store_unset(Tensor& input, std::int64_t offset) const {
  if (collection_ != app::Collection::Single) return store_nothing(input, offset);
  switch (basic_) {
    case Basic::Tensor: return tensor_.store_zeros(input, offset);
    case Basic::Text: return store_string(input, offset, "");
    default: return store_number(input, offset, basic_ == Basic::Bool ? 0 : kNotANumber);
  }
}

void AttributeReader::store_element(Json array, Tensor& input, std::int64_t offset) const {
  Json element;
  const auto position = static_cast<std::size_t>(std::max<std::int64_t>(whole_key_, 0));
  if (array.at(position).get(element) != simdjson::SUCCESS) return store_nothing(input, offset);
  store_value(element, input, offset);
}

void AttributeReader::store_entry(Json set, Tensor& input, std::int64_t offset) const {
  std::optional<Json> weight;
  for (const auto [key, value] : simdjson::dom::object(set)) {
    if (basic_ == Basic::Text ? key == key_ : integer_in(key) == whole_key_) weight = value;
  }
  if (!weight) return store_nothing(input, offset);
  if (output_ == Output::Contains) return store_number(input, offset, 1);
  if (output_ == Output::Value) {
    if (basic_ == Basic::Text) return store_string(input, offset, key_);
    return store_number(input, offset, whole_number(whole_key_));
  }
  const std::optional<std::int64_t> whole = integer_in(*weight);
  if (!whole || !std::in_range<std::int32_t>(*whole)) refuse_json("a weight of 32 bits", *weight);
  store_number(input, offset, static_cast<double>(*whole));
}

void AttributeReader::store_value(Json value, Tensor& input, std::int64_t offset) const {
  if (basic_ == Basic::Tensor) return tensor_.store(value, input, offset);
  if (basic_ != Basic::Text) return store_number(input, offset, number_in(value));
  if (value.is_string()) return store_string(input, offset, std::string_view(value));
  // Vespa keeps a number as it is written, which for a fraction is lost here.
  if (!value.is_int64() && !value.is_bool()) refuse_json("a string in quotes", value);
  store_string(input, offset, simdjson::minify(value));
}

double AttributeReader::number_in(Json value) const {
  const bool has_fractions = basic_ == Basic::Float || basic_ == Basic::Double;
  double number = 0;
  if (has_fractions && value.get(number) == simdjson::SUCCESS) return rounded(number);
  if (value.is_array() || value.is_object() || value.is_null()) {
    // A field with one cell is a number in the schemas that we write, and may be a list in a feed for them.
    Tensor cell(ElementType::Double, {});
    TensorReader({}, 1).store(value, cell, 0);
    return rounded(cell.at(0));
  }
  if (basic_ == Basic::Bool) {
    // Vespa reads any other value as false, 1 too.
    if (value.is_string()) return lower_case(std::string_view(value)) == "true" ? 1 : 0;
    return value.is_bool() && bool(value) ? 1 : 0;
  }
  if (!has_fractions) {
    const std::optional<std::int64_t> whole = integer_in(value);
    if (!whole) refuse_json(text("a whole number for the {} field", type_), value);
    return whole_number(*whole);
  }
  if (value.is_bool()) return bool(value) ? 1 : 0;
  const std::string_view written = value;
  const auto parsed = ir::number_in_java(written).or_else([&] { return parse_number(written); });
  if (!parsed) refuse_json("a number", value);
  return rounded(*parsed);
}

double AttributeReader::rounded(double number) const {
  return basic_ == Basic::Float ? static_cast<float>(number) : number;
}

double AttributeReader::whole_number(std::int64_t number) const {
  std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  if (basic_ == Basic::Int) lowest = std::numeric_limits<std::int32_t>::min();
  if (basic_ == Basic::Byte) lowest = -128;
  if (number < lowest || number > -(lowest + 1))
    fail(ErrorKind::BadData, "{} does not fit a field of type {}", number, type_);
  // The lowest value stands for an unset one, except in an array of wider integers.
  const bool marks_unset = collection_ != app::Collection::Array || basic_ == Basic::Byte;
  return number == lowest && marks_unset ? kNotANumber : static_cast<double>(number);
}

}  // namespace onnx2expr::io
