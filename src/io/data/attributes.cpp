#include "io/data/attributes.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "io/data/cells.hpp"
#include "io/data/mapped_values.hpp"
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

double weight_in(Json weight) {
  const std::optional<std::int64_t> whole = integer_in(weight);
  if (!whole || !std::in_range<std::int32_t>(*whole)) refuse_json("a weight of 32 bits", weight);
  return static_cast<double>(*whole);
}

std::string string_in(Json value) {
  // Vespa keeps a number as it is written, which for a fraction is lost here.
  if (!value.is_string() && !value.is_int64() && !value.is_bool()) refuse_json("a string in quotes", value);
  return label_in(value);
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
      value_type_(leaf.node.type()),
      label_dimension_(leaf.label_dimension),
      tensor_(value_type_.dense_part(), value_type_.dense_cell_count()) {
  static const std::map<std::string, Basic> kBasics{
      {"bool", Basic::Bool},   {"byte", Basic::Byte},     {"int", Basic::Int},     {"long", Basic::Long},
      {"float", Basic::Float}, {"float16", Basic::Float}, {"string", Basic::Text}, {"uri", Basic::Text}};
  if (const auto known = kBasics.find(leaf.field.value_type()); known != kBasics.end())
    basic_ = known->second;
  if (type_.starts_with("tensor")) basic_ = Basic::Tensor;
}

void AttributeReader::store(Json field, Tensor& input, std::int64_t offset) const {
  if (field.is_null()) return store_unset(input, offset);
  if (!value_type_.is_dense()) return store_rows(input, offset, mapped_value(field));
  if (collection_ == app::Collection::Single) return store_value(field, input, offset);
  require_collection(field);
  if (key_.empty()) return store_number(input, offset, static_cast<double>(count_in(field)));
  field.is_array() ? store_element(field, input, offset) : store_entry(field, input, offset);
}

void AttributeReader::require_collection(Json field) const {
  const bool is_array = collection_ == app::Collection::Array;
  if (is_array ? !field.is_array() : !field.is_object())
    refuse_json(text("{} for the {}", is_array ? "a list" : "an object of weights", type_), field);
}

Tensor AttributeReader::mapped_value(Json field) const {
  if (label_dimension_.empty()) return mapped_in_json(value_type_, field);
  const bool is_single = collection_ == app::Collection::Single;
  // Vespa makes no labels of fractions, and no offsets without an array.
  if (basic_ == Basic::Float || basic_ == Basic::Double || (is_single && value_type_.rank() > 1))
    return no_rows(value_type_);
  if (!is_single) return labels_in(field);
  std::string label = label_of(field);
  if (basic_ == Basic::Text ? label.empty() : std::isnan(number_in(field))) return no_rows(value_type_);
  return Tensor::from_doubles(ElementType::Double, {1}, {1}).labelled({std::move(label)});
}

Tensor AttributeReader::labels_in(Json field) const {
  require_collection(field);
  std::vector<std::string> labels;
  std::vector<double> cells;
  std::unordered_map<std::string, std::size_t> rows;
  if (field.is_object()) {
    for (const auto [key, weight] : simdjson::dom::object(field)) {
      const std::optional<std::int64_t> number = basic_ == Basic::Text ? std::nullopt : integer_in(key);
      if (basic_ != Basic::Text && !number)
        fail(ErrorKind::BadData, "expected a whole number as a key of the {}, but found '{:.40}'", type_,
             key);
      const auto [row, is_new] = rows.emplace(number ? label_of(*number) : std::string(key), rows.size());
      if (is_new) labels.push_back(row->first);
      cells.resize(labels.size());
      cells[row->second] = weight_in(weight);
    }
  } else {
    const bool are_labels_first = value_type_.axis_of(label_dimension_) == 0;
    for (const Json element : simdjson::dom::array(field)) {
      const std::string& label = labels.emplace_back(label_of(element));
      if (value_type_.rank() > 1) {
        labels.insert(labels.end() - (are_labels_first ? 0 : 1), std::to_string(cells.size()));
      } else if (!rows.emplace(label, 0).second) {
        fail(ErrorKind::BadData,
             "it has '{:.40}' twice. tensorFromLabels then holds that label twice, and Vespa counts it once "
             "or "
             "twice, depending on the other tensor in a product. Remove the repeat, or use "
             "tensorFromLabelsWithOffset",
             label);
      }
      cells.push_back(1);
    }
  }
  return stored_rows(value_type_, Tensor::from_doubles(ElementType::Double, {std::ssize(cells)}, cells))
      .labelled(std::move(labels));
}

std::string AttributeReader::label_of(Json value) const {
  if (basic_ == Basic::Text) return string_in(value);
  if (basic_ == Basic::Bool) return number_in(value) == 0 ? "0" : "1";
  const std::optional<std::int64_t> whole = integer_in(value);
  if (!whole) refuse_json(text("a whole number for the {} field", type_), value);
  return label_of(*whole);
}

std::string AttributeReader::label_of(std::int64_t number) const {
  whole_number(number);
  return std::to_string(number);
}

void AttributeReader::store_unset(Tensor& input, std::int64_t offset) const {
  if (!value_type_.is_dense()) {
    // A bool is never unset.
    const bool is_false =
        basic_ == Basic::Bool && collection_ == app::Collection::Single && value_type_.rank() == 1;
    return store_rows(input, offset,
                      is_false ? Tensor::from_doubles(ElementType::Double, {1}, {1}).labelled({"0"})
                               : no_rows(value_type_));
  }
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
  store_number(input, offset, weight_in(*weight));
}

void AttributeReader::store_value(Json value, Tensor& input, std::int64_t offset) const {
  if (basic_ == Basic::Tensor) return tensor_.store(value, input, offset);
  if (basic_ != Basic::Text) return store_number(input, offset, number_in(value));
  store_string(input, offset, string_in(value));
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
