#include "io/data/tensor_values.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>
#include <optional>
#include <ranges>

#include "io/data/cells.hpp"
#include "io/data/documents.hpp"
#include "ir/scanner.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

bool is_list_of_objects(Json value) {
  Json first;
  return value.is_array() && value.at(0).get(first) == simdjson::SUCCESS && first.is_object();
}

/// Takes the text up to the separator off `rest`, and the separator too.
std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return trimmed(taken);
}

std::string_view unquoted(std::string_view label) {
  const bool is_quoted =
      label.size() > 1 && label.front() == label.back() && (label[0] == '"' || label[0] == '\'');
  return is_quoted ? label.substr(1, label.size() - 2) : label;
}

}  // namespace

std::string label_in(Json label) {
  return label.is_string() ? std::string(std::string_view(label)) : simdjson::minify(label);
}

ir::Dimensions take_type(const ir::Type& type, std::string_view& literal) {
  literal = trimmed(literal);
  if (!literal.starts_with("tensor")) return type.mapped_or_indexed_dimensions();
  const std::string_view written = take_until(literal, ':');
  ir::Scanner scanner(written);
  scanner.expect("tensor");
  ir::Dimensions order;
  if (scanner.tensor_type(order).mapped_or_indexed_dimensions() != type.mapped_or_indexed_dimensions())
    fail(ErrorKind::BadData, "expected a {}, but found a {:.100}", to_string(type), written);
  literal = trimmed(literal);
  return order;
}

void store_cell(Json value, Tensor& input, std::int64_t offset) {
  if (value.is_string()) {
    store_text(input, offset, std::string_view(value));
  } else if (value.is_null() && input.element_type() == ElementType::String) {
    store_text(input, offset, "");
  } else if (value.is_int64() && is_wide_integer(input.element_type())) {
    store_integer(input, offset, std::int64_t(value));
  } else if (value.is_number()) {
    store_number(input, offset, double(value));
  } else if (value.is_bool()) {
    store_number(input, offset, bool(value) ? 1 : 0);
  } else if (value.is_null()) {
    store_number(input, offset, std::numeric_limits<double>::quiet_NaN());
  } else {
    refuse_json("a number", value);
  }
}

Tensor nested_lists(Json lists, ElementType type) {
  Shape shape;
  std::vector<Json> level{lists};
  while (!level.empty() && level.front().is_array()) {
    std::vector<Json> inner;
    std::optional<std::size_t> length;
    for (const Json list : level) {
      if (!list.is_array()) refuse_json("a list", list);
      const std::size_t before = inner.size();
      for (const Json item : simdjson::dom::array(list)) inner.push_back(item);
      if (!length) length = inner.size();
      if (inner.size() - before != *length) refuse_json(text("a list of {} values", *length), list);
    }
    shape.push_back(static_cast<std::int64_t>(inner.size() / level.size()));
    level = std::move(inner);
  }
  Tensor cells(type, shape);
  for (const auto [offset, cell] : std::views::enumerate(level)) store_cell(cell, cells, offset);
  return cells;
}

void TensorReader::store(Json value, Tensor& input, std::int64_t offset) const {
  if (value.is_object()) {
    if (const auto values = member(value, "values")) {
      store(*values, input, offset);
    } else if (const auto cells = member(value, "cells")) {
      store_addressed(*cells, input, offset);
    } else {
      refuse_json("a tensor with 'values' or 'cells'", value);
    }
  } else if (is_list_of_objects(value)) {
    store_addressed(value, input, offset);
  } else if (value.is_string() && !type_.is_scalar()) {
    store_literal(std::string_view(value), input, offset);
  } else if (const std::int64_t found = store_nested(value, input, offset, 0); found != cells_) {
    fail(ErrorKind::BadData, "expected {} values, but found {}", cells_, found);
  }
}

void TensorReader::store_literal(std::string_view literal, Tensor& input, std::int64_t offset) const {
  const ir::Dimensions order = take_type(type_, literal);
  if (literal.starts_with('[')) {
    store_in_order(order, literal, input, offset);
  } else if (literal.starts_with('{')) {
    store_addressed(literal, input, offset);
  } else {
    store_hex(literal, input, offset);
  }
}

void TensorReader::store_zeros(Tensor& input, std::int64_t offset) const {
  const std::size_t width = byte_size(input.element_type());
  std::ranges::fill(input.mutable_bytes().subspan(static_cast<std::size_t>(offset) * width,
                                                  static_cast<std::size_t>(cells_) * width),
                    std::byte{0});
}

std::int64_t TensorReader::store_nested(Json value, Tensor& input, std::int64_t offset,
                                        std::int64_t found) const {
  if (!value.is_array()) {
    if (found < cells_) store_cell(value, input, offset + found);
    return found + 1;
  }
  // Most of a feed is lists of floats.
  float* floats = input.element_type() == ElementType::Float
                      ? &input.mutable_cells<float>()[static_cast<std::size_t>(offset)]
                      : nullptr;
  for (const Json item : simdjson::dom::array(value)) {
    if (double number = 0; floats != nullptr && found < cells_ && item.get(number) == simdjson::SUCCESS) {
      floats[found++] = static_cast<float>(number);
    } else {
      found = store_nested(item, input, offset, found);
    }
  }
  return found;
}

void TensorReader::store_hex(std::string_view digits, Tensor& input, std::int64_t offset) const {
  // The number of digits tells the type of the cells, but nothing wider goes into int8.
  ElementType written = ir::element_type(type_.cell());
  for (const ElementType type :
       {ElementType::Int8, ElementType::BFloat16, ElementType::Float, ElementType::Double}) {
    const bool fits = digits.size() == 2 * byte_size(type) * static_cast<std::size_t>(cells_);
    if (fits && type_.cell() != ir::CellType::Int8) written = type;
  }
  Tensor cells(written, {cells_});
  const std::size_t width = byte_size(written);
  const std::span<std::byte> bytes = cells.mutable_bytes();
  bool is_hex = digits.size() == 2 * bytes.size();
  for (std::size_t position = 0; is_hex && position < bytes.size(); ++position) {
    std::uint8_t byte = 0;
    const char* pair = &digits[2 * position];
    is_hex = std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2;
    // Each cell is big-endian, and its width a power of two.
    bytes[position ^ (width - 1)] = std::byte{byte};
  }
  if (!is_hex) {
    fail(ErrorKind::BadData, "expected a list or {} hexadecimal digits for {}, but found '{:.40}'",
         2 * bytes.size(), to_string(type_), digits);
  }
  copy_cells(converted(cells, input.element_type()), input, offset);
}

void TensorReader::store_addressed(Json cells, Tensor& input, std::int64_t offset) const {
  if (type_.is_scalar()) refuse_json("a number or a list of numbers", cells);
  store_zeros(input, offset);
  if (cells.is_object() && type_.rank() == 1) {
    for (const auto cell : simdjson::dom::object(cells))
      store_cell(cell.value, input, offset + position_of([&](const auto&) { return std::string(cell.key); }));
    return;
  }
  if (!cells.is_array()) refuse_json("a list of cells, each with its address", cells);
  for (const Json cell : simdjson::dom::array(cells)) {
    const auto address = member(cell, "address");
    const auto value = member(cell, "value");
    if (!address || !value) refuse_json("a cell with 'address' and 'value'", cell);
    const auto label_of = [&](const std::string& name) {
      return member(*address, name).transform(label_in).value_or("");
    };
    store_cell(*value, input, offset + position_of(label_of));
  }
}

void TensorReader::store_addressed(std::string_view cells, Tensor& input, std::int64_t offset) const {
  const auto refuse = [&] {
    fail(ErrorKind::BadData, "expected cells such as {{{{x:0}}:1.5}}, but found '{:.40}'", cells);
  };
  if (type_.is_scalar() || !cells.ends_with('}')) refuse();
  store_zeros(input, offset);
  for (std::string_view rest = trimmed(cells.substr(1, cells.size() - 2)); !rest.empty();
       rest = trimmed(rest)) {
    if (!take_until(rest, '{').empty()) refuse();
    std::map<std::string_view, std::string_view> labels;
    for (std::string_view address = take_until(rest, '}'); !address.empty();) {
      const std::string_view dimension = take_until(address, ':');
      labels[dimension] = unquoted(take_until(address, ','));
    }
    if (!take_until(rest, ':').empty() || std::ssize(labels) != type_.rank()) refuse();
    const std::int64_t position =
        position_of([&](const std::string& name) { return std::string(labels[name]); });
    const std::string_view number = take_until(rest, ',');
    if (number.empty()) refuse();
    store_text(input, offset + position, number);
  }
}

void TensorReader::store_in_order(const ir::Dimensions& order, std::string_view list, Tensor& input,
                                  std::int64_t offset) const {
  if (order == type_.dimensions()) return store_list(input, offset, cells_, list);
  Tensor written(input.element_type(), {cells_});
  store_list(written, 0, cells_, list);
  const std::vector<std::int64_t> strides = strides_of(type_.shape());
  for (std::int64_t cell = 0; cell < cells_; ++cell) {
    std::int64_t position = 0;
    std::int64_t rest = cell;
    for (const ir::Dimension& dimension : std::views::reverse(order)) {
      position += rest % dimension.size * strides[static_cast<std::size_t>(type_.axis_of(dimension.name))];
      rest /= dimension.size;
    }
    copy_cells(written, cell, 1, input, offset + position);
  }
}

std::int64_t TensorReader::position_of(
    const std::function<std::string(const std::string& dimension)>& label_of) const {
  std::int64_t position = 0;
  for (const ir::Dimension& dimension : type_.dimensions()) {
    const std::string label = label_of(dimension.name);
    const std::int64_t along = parse_all<std::int64_t>(label).value_or(-1);
    if (along < 0 || along >= dimension.size) {
      fail(ErrorKind::BadData, "expected an address in {}, but found '{:.40}' for {}", to_string(type_),
           label, dimension.name);
    }
    position = (position * dimension.size) + along;
  }
  return position;
}

}  // namespace onnx2expr::io
