#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <limits>
#include <map>
#include <optional>

#include "app/constants/constants.hpp"
#include "ir/rounding.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::app {
namespace {

namespace json = simdjson::ondemand;

/// The one float whose shortest digits give another float when read through a double, as Vespa reads them.
constexpr float kMisreadFloat = 0x1.5c87fap-84F;
/// The reader recurses on lists.
constexpr int kDeepestList = 1000;

template <std::floating_point Cell>
void append_cell(std::string& out, Cell cell, bool is_inline) {
  if (!std::isfinite(cell)) {
    const char* infinity = cell > 0 ? R"("inf")" : R"("-inf")";
    out += std::isnan(cell) ? R"("nan")" : infinity;
    return;
  }
  if constexpr (std::same_as<Cell, float>) {
    if (std::fabs(cell) == kMisreadFloat) return append_cell<double>(out, cell, is_inline);
  }
  // The smallest double has 324 decimals.
  std::array<char, 360> digits;  // NOLINT(*-member-init): to_chars writes all that is read.
  char* const first = digits.data();
  char* const last = is_inline
                         ? std::to_chars(first, first + digits.size(), cell, std::chars_format::fixed).ptr
                         : std::to_chars(first, first + digits.size(), cell).ptr;
  out.append(first, last);
  // Plain digits are read as a long, which overflows and has no -0.
  const bool is_plain = std::none_of(first, last, [](char letter) { return letter == '.' || letter == 'e'; });
  if (is_plain && (std::fabs(cell) > 1e9 || (cell == 0 && std::signbit(cell)))) out += ".0";
}

/// Vespa reads a list that is not nested exactly as the shape, size-1 axes included, as zeros.
template <class Cell>
void write_lists(const Tensor& value, bool is_inline, const io::Sink& sink) {
  const Shape& shape = value.shape();
  Shape position(shape.size(), 0);
  std::string out(shape.size(), '[');
  for (const Cell cell : value.cells<Cell>()) {
    append_cell(out, cell, is_inline);
    std::size_t open_lists = shape.size();
    while (open_lists > 0 && ++position[open_lists - 1] == shape[open_lists - 1]) position[--open_lists] = 0;
    const std::size_t closed_lists = shape.size() - open_lists;
    if (closed_lists > 0) out.append(closed_lists, ']');
    if (open_lists > 0) out += ',';
    if (open_lists > 0 && closed_lists > 0) out.append(is_inline ? "" : "\n").append(closed_lists, '[');
    if (out.size() < io::kPieceBytes) continue;
    sink(out);
    out.clear();
  }
  sink(out);
}

void write_lists(const Tensor& value, bool is_inline, const io::Sink& sink) {
  if (value.element_type() == ElementType::Double) return write_lists<double>(value, is_inline, sink);
  // Vespa cuts a number down to bfloat16, so such a cell needs all the digits of its float.
  write_lists<float>(value.cast(ElementType::Float), is_inline, sink);
}

double read_cell(json::value cell) {
  if (cell.type() != json::json_type::string) return cell.get_double();
  const std::string word = lower_case(cell.get_string().value());
  const std::string_view magnitude =
      std::string_view(word).substr(word.starts_with('-') || word.starts_with('+'));
  if (magnitude == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (magnitude != "inf" && magnitude != "infinity")
    fail(ErrorKind::BadData, "expected a number, but found {:?}", word);
  return (word.starts_with('-') ? -1 : 1) * std::numeric_limits<double>::infinity();
}

template <class Cell>
class Reader {
 public:
  Reader(const ir::Type& type, std::span<Cell> cells) : type_(type), cells_(cells) {}

  void read(json::document& document) {
    if (document.type() == json::json_type::array) return read_list(document.get_array(), 0);
    bool has_cells = false;
    for (json::field field : document.get_object()) {
      const bool is_values = field.key() == "values";
      if (has_cells || (!is_values && field.key() != "cells")) continue;
      is_values ? read_list(field.value().get_array(), 0) : read_addressed(field.value().get_array());
      has_cells = true;
    }
    if (!has_cells) fail(ErrorKind::BadData, R"(expected a JSON tensor with "values" or "cells")");
  }

 private:
  Cell stored(json::value cell) const {
    return static_cast<Cell>(ir::as_cell(read_cell(cell), type_.cell()));
  }

  void read_list(json::array list, int axis) {
    const std::int64_t size = axis < type_.rank() ? type_.dimensions()[axis].size : 0;
    std::int64_t count = 0;
    for (json::value entry : list) {
      if (++count > size) break;
      if (axis + 1 < type_.rank()) {
        read_list(entry.get_array(), axis + 1);
      } else {
        cells_[next_++] = stored(entry);
      }
    }
    if (count != size || size == 0) {
      fail(ErrorKind::BadData, "the JSON lists do not have the shape of {}", to_string(type_));
    }
  }

  // Fields are taken as they come: on broken JSON, simdjson's search by key has undefined behaviour.
  void read_addressed(json::array cells) {
    std::ranges::fill(cells_, 0);
    for (json::object cell : cells) {
      std::optional<std::uint64_t> offset;
      std::optional<Cell> value;
      for (json::field field : cell) {
        if (field.key() == "address") {
          offset = offset_at(field.value().get_object());
        } else if (field.key() == "value") {
          value = stored(field.value());
        }
      }
      if (!offset || !value) fail(ErrorKind::BadData, R"(expected an "address" and a "value" in each cell)");
      cells_[*offset] = *value;
    }
  }

  std::uint64_t offset_at(json::object address) const {
    std::map<std::string_view, std::uint64_t> indices;
    for (json::field field : address) {
      const std::string_view name = field.escaped_key();
      json::value label = field.value();
      const bool is_quoted = label.type() == json::json_type::string;
      indices[name] = is_quoted ? label.get_uint64_in_string().value() : label.get_uint64().value();
    }
    std::uint64_t offset = 0;
    for (const ir::Dimension& dimension : type_.dimensions()) {
      const auto index = indices.find(dimension.name);
      if (index == indices.end()) fail(ErrorKind::BadData, "a cell's address lacks {}", dimension.name);
      const auto size = static_cast<std::uint64_t>(dimension.size);
      if (index->second >= size)
        fail(ErrorKind::BadData, "{}:{} is outside {}", dimension.name, index->second, to_string(type_));
      offset = offset * size + index->second;
    }
    return offset;
  }

  const ir::Type& type_;
  std::span<Cell> cells_;
  std::size_t next_ = 0;
};

template <class Cell>
Tensor read_cells(json::document& document, const ir::Type& type, ElementType element) {
  Tensor value(element, type.shape());
  Reader<Cell>(type, value.mutable_cells<Cell>()).read(document);
  return value;
}

}  // namespace

std::string encode_inline(const Tensor& value) {
  return io::bytes_of([&](const io::Sink& sink) { write_lists(value, true, sink); });
}

void write_json(const Tensor& value, const io::Sink& sink) {
  sink(R"({"values":)");
  write_lists(value, false, sink);
  sink("}\n");
}

Tensor decode_json(const ir::Type& type, std::string json) try {
  if (type.rank() > kDeepestList)
    fail(ErrorKind::Limit, "a JSON tensor may have {} dimensions, not {}", kDeepestList, type.rank());
  json.reserve(json.size() + simdjson::SIMDJSON_PADDING);
  json::parser parser;
  json::document document = parser.iterate(json.data(), json.size(), json.capacity());
  if (type.cell() == ir::CellType::Double) return read_cells<double>(document, type, ElementType::Double);
  return read_cells<float>(document, type, ElementType::Float).cast(element_type(type.cell()));
} catch (const simdjson::simdjson_error& error) {
  fail(ErrorKind::BadData, "expected a {} as JSON: {}", to_string(type), error.what());
}

}  // namespace onnx2expr::app
