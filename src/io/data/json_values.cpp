#include "io/data/json_values.hpp"

#include <charconv>
#include <limits>

#include "io/data/cells.hpp"
#include "io/data/documents.hpp"
#include "ir/type.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::io {

using simdjson::dom::element;

std::optional<element> member(element object, std::string_view key) {
  element value;
  return object[key].get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

[[noreturn]] void refuse_json(std::string_view expected, element found) {
  fail(ErrorKind::BadData, "expected {}, but found {:.40}", expected, simdjson::minify(found));
}

void store_cell(element value, Tensor& input, std::int64_t offset) {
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

SlotReader::SlotReader(const RankProfile& profile, const Slot& slot) : cells_(slot.cells()) {
  const RankProfile::Input& input = profile.inputs[slot.input];
  if (cells_ == cell_count(input.shape)) type_ = ir::parse_type(input.type);
}

void SlotReader::store(element value, Tensor& input, std::int64_t offset) const {
  if (value.is_object()) {
    if (const auto values = member(value, "values")) {
      store(*values, input, offset);
    } else if (const auto cells = member(value, "cells")) {
      store_addressed(*cells, input, offset);
    } else {
      refuse_json("a tensor with 'values' or 'cells'", value);
    }
  } else if (value.is_string() && input.element_type() != ElementType::String && !type_.is_scalar()) {
    const std::string_view written = value;
    if (written.contains('[')) {
      // A literal may begin with its type, as in "tensor(x[2]):[1,2]".
      store_list(input, offset, cells_, written.substr(written.rfind(':') + 1));
    } else {
      store_hex(written, input, offset);
    }
  } else if (const std::int64_t found = store_nested(value, input, offset, 0); found != cells_) {
    fail(ErrorKind::BadData, "expected {} values, but found {}", cells_, found);
  }
}

void SlotReader::store_unset(Tensor& input, std::int64_t offset) const {
  const bool is_zero = !type_.is_scalar() || input.element_type() == ElementType::Bool;
  for (std::int64_t cell = 0; cell < cells_; ++cell) store_text(input, offset + cell, is_zero ? "0" : "");
}

std::int64_t SlotReader::store_nested(element value, Tensor& input, std::int64_t offset,
                                      std::int64_t found) const {
  if (value.is_array()) {
    for (const element item : simdjson::dom::array(value)) found = store_nested(item, input, offset, found);
    return found;
  }
  if (found < cells_) store_cell(value, input, offset + found);
  return found + 1;
}

void SlotReader::store_hex(std::string_view digits, Tensor& input, std::int64_t offset) const {
  Tensor cells(ir::element_type(type_.cell()), {cells_});
  const std::size_t width = byte_size(cells.element_type());
  bool is_hex = digits.size() == 2 * cells.bytes().size();
  for (std::size_t position = 0; is_hex && position < cells.bytes().size(); ++position) {
    std::uint8_t byte = 0;
    const char* pair = &digits[2 * position];
    is_hex = std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2;
    // Each cell is big-endian, and its width a power of two.
    cells.mutable_bytes()[position ^ (width - 1)] = std::byte{byte};
  }
  if (!is_hex) {
    fail(ErrorKind::BadData, "expected {} hexadecimal digits for {}, but found '{:.40}'",
         2 * cells.bytes().size(), to_string(type_), digits);
  }
  copy_cells(converted(cells, input.element_type()), input, offset);
}

void SlotReader::store_addressed(element cells, Tensor& input, std::int64_t offset) const {
  if (!cells.is_array()) refuse_json("a list of cells, each with its address", cells);
  store_unset(input, offset);
  for (const element cell : simdjson::dom::array(cells)) {
    const auto address = member(cell, "address");
    const auto value = member(cell, "value");
    if (!address || !value) refuse_json("a cell with 'address' and 'value'", cell);
    std::int64_t position = 0;
    for (const ir::Dimension& dimension : type_.dimensions()) {
      Tensor index = Tensor::from_int64s(ElementType::Int64, {}, {-1});
      if (const auto label = member(*address, dimension.name)) store_cell(*label, index, 0);
      const std::int64_t along = index.cells<std::int64_t>().front();
      if (along < 0 || along >= dimension.size) refuse_json("an address in " + to_string(type_), *address);
      position = (position * dimension.size) + along;
    }
    store_cell(*value, input, offset + position);
  }
}

}  // namespace onnx2expr::io
