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
#include "app/constants/rows.hpp"
#include "ir/rounding.hpp"
#include "ir/words.hpp"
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

void append_label(std::string& out, std::string_view label) {
  out += '"';
  for (const char letter : label) {
    if (letter == '"' || letter == '\\') out += '\\';
    if (static_cast<unsigned char>(letter) < ' ') {
      out += text("\\u{:04x}", static_cast<int>(letter));
    } else {
      out += letter;
    }
  }
  out += '"';
}

template <class Cell>
class Writer {
 public:
  Writer(const ir::Type& type, const Tensor& value, bool is_inline, const io::Sink& sink)
      : value_(value),
        names_(type.mapped_part().names()),
        shape_(type.dense_part().shape()),
        position_(shape_.size()),
        is_inline_(is_inline),
        sink_(sink) {}

  /// `cells` are the value's.
  void write(std::span<const Cell> cells) {
    const bool has_addresses = names_.size() > 1;
    const char* const field = names_.empty() ? "values" : shape_.empty() ? "cells" : "blocks";
    if (!is_inline_) out_ = text(R"({{"{}":)", field);
    if (names_.empty()) {
      write_lists(cells);
    } else {
      out_ += has_addresses ? '[' : '{';
      const auto row_cells = static_cast<std::size_t>(cell_count(shape_));
      for (std::int64_t row = 0; row < value_.shape().front(); ++row) {
        if (row > 0) out_ += is_inline_ ? "," : ",\n";
        has_addresses ? write_address(row) : append_label(out_, label_at(value_, row));
        out_ += ':';
        write_lists(cells.subspan(row * row_cells, row_cells));
        if (has_addresses) out_ += '}';
      }
      out_ += has_addresses ? ']' : '}';
    }
    sink_(out_ + (is_inline_ ? "" : "}\n"));
  }

 private:
  void write_address(std::int64_t row) {
    out_ += R"({"address":{)";
    for (std::size_t at = 0; at < names_.size(); ++at) {
      const std::string& label = value_.labels()[row * names_.size() + at];
      if (label.empty())
        fail(ErrorKind::Unsupported, "Vespa reads no empty label in a JSON address; use --constants tbf");
      out_.append(at > 0 ? ",\"" : "\"").append(names_[at]).append("\":");
      append_label(out_, label);
    }
    out_ += shape_.empty() ? R"(},"value")" : R"(},"values")";
  }

  /// Vespa reads a list that is not nested exactly as the shape, size-1 axes included, as zeros.
  void write_lists(std::span<const Cell> cells) {
    out_.append(shape_.size(), '[');
    for (const Cell cell : cells) {
      append_cell(out_, cell, is_inline_);
      std::size_t open_lists = shape_.size();
      while (open_lists > 0 && ++position_[open_lists - 1] == shape_[open_lists - 1])
        position_[--open_lists] = 0;
      const std::size_t closed_lists = shape_.size() - open_lists;
      if (closed_lists > 0) out_.append(closed_lists, ']');
      if (open_lists > 0) out_ += ',';
      if (open_lists > 0 && closed_lists > 0) out_.append(is_inline_ ? "" : "\n").append(closed_lists, '[');
      if (out_.size() < io::kPieceBytes) continue;
      sink_(out_);
      out_.clear();
    }
  }

  const Tensor& value_;
  ir::Names names_;
  Shape shape_;
  Shape position_;
  bool is_inline_;
  const io::Sink& sink_;
  std::string out_;
};

void write_cells(const ir::Type& type, const Tensor& value, bool is_inline, const io::Sink& sink) {
  if (value.element_type() == ElementType::Double)
    return Writer<double>(type, value, is_inline, sink).write(value.cells<double>());
  // Vespa cuts a number down to bfloat16, so such a cell needs all the digits of its float.
  Writer<float>(type, value, is_inline, sink).write(value.cast(ElementType::Float).cells<float>());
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
  Reader(const ir::Type& type, ElementType element)
      : type_(type),
        dense_(type.dense_part()),
        names_(type.mapped_part().names()),
        labels_(names_.size()),
        rows_(type, element),
        whole_(element, type.is_dense() ? type.shape() : Shape{0}) {}

  Tensor read(json::document& document) && {
    if (type_.is_dense() && document.type() == json::json_type::array) {
      read_lists(document.get_array(), whole_.mutable_cells<Cell>());
    } else {
      read_fields(document.get_object());
    }
    return type_.is_dense() ? whole_.cast(element_type(type_.cell())) : std::move(rows_).value();
  }

 private:
  /// Where an address leads within a row, if it has the indexed dimensions too. Its labels are in `labels_`.
  using Offset = std::uint64_t;

  void read_fields(json::object fields) {
    bool has_cells = false;
    bool has_other_fields = false;
    for (json::field field : fields) {
      const std::string_view key = field.unescaped_key();
      json::value content = field.value();
      const json::json_type form = content.type();
      const bool is_group = form == json::json_type::array || form == json::json_type::object;
      if (has_cells) continue;
      has_cells = is_group && (key == "cells" || key == (type_.is_dense() ? "values" : "blocks"));
      if (has_cells) {
        read_group(key, content);
      } else if (names_.size() == 1 && (key != "type" || form != json::json_type::string)) {
        has_other_fields = true;
        read_row(key, content);
      }
    }
    if (has_cells ? has_other_fields : names_.size() != 1) {
      fail(ErrorKind::BadData, R"(expected a JSON tensor with {}"{}" or "cells")", has_cells ? "only " : "",
           type_.is_dense() ? "values" : "blocks");
    }
  }

  void read_group(std::string_view key, json::value content) {
    if (key == "values") return read_lists(content.get_array(), whole_.mutable_cells<Cell>());
    if (names_.size() != 1 || content.type() == json::json_type::array)
      return read_addressed(content.get_array(), key == "blocks");
    for (json::field row : content.get_object()) {
      const std::string_view label = row.unescaped_key();
      read_row(label, row.value());
    }
  }

  static std::span<Cell> cells_in(std::span<std::byte> bytes) {
    return {reinterpret_cast<Cell*>(bytes.data()), bytes.size() / sizeof(Cell)};
  }

  Cell stored(json::value cell) const {
    return static_cast<Cell>(ir::as_cell(read_cell(cell), type_.cell()));
  }

  void read_row(std::string_view label, json::value content) {
    labels_.front() = label;
    const std::span<Cell> cells = cells_in(rows_.new_row(labels_));
    if (dense_.is_scalar()) {
      cells.front() = stored(content);
    } else {
      read_lists(content.get_array(), cells);
    }
  }

  void read_lists(json::array list, std::span<Cell> cells, int axis = 0) const {
    const std::int64_t size = axis < dense_.rank() ? dense_.dimensions()[axis].size : 0;
    const std::size_t step = size > 0 ? cells.size() / size : 0;
    std::int64_t count = 0;
    for (json::value entry : list) {
      if (++count > size) break;
      if (axis + 1 < dense_.rank()) {
        read_lists(entry.get_array(), cells.subspan((count - 1) * step, step), axis + 1);
      } else {
        cells[count - 1] = stored(entry);
      }
    }
    if (count != size || size == 0) {
      fail(ErrorKind::BadData, "the JSON lists do not have the shape of {}", to_string(type_));
    }
  }

  // Fields are taken as they come: on broken JSON, simdjson's search by key has undefined behaviour.
  void read_addressed(json::array entries, bool are_blocks) {
    std::ranges::fill(whole_.mutable_cells<Cell>(), 0);
    const std::string_view content = are_blocks ? "values" : "value";
    std::vector<Cell> cells(static_cast<std::size_t>(are_blocks ? dense_.cell_count() : 1));
    for (json::object entry : entries) {
      std::optional<Offset> offset;
      bool has_content = false;
      for (json::field field : entry) {
        if (field.key() == "address") offset = read_address(field.value().get_object(), are_blocks);
        if (field.key() != content) continue;
        has_content = true;
        if (are_blocks) {
          read_lists(field.value().get_array(), cells);
        } else {
          cells.front() = stored(field.value());
        }
      }
      if (!offset || !has_content)
        fail(ErrorKind::BadData, R"(expected an "address" and a "{}" in each {})", content,
             are_blocks ? "block" : "cell");
      const std::span<Cell> row =
          type_.is_dense() ? whole_.mutable_cells<Cell>() : cells_in(rows_.row(labels_));
      std::ranges::copy(cells, row.subspan(*offset).begin());
    }
  }

  Offset read_address(json::object address, bool is_of_block) {
    std::map<std::string_view, std::string> parts;
    for (json::field field : address) {
      const std::string_view name = field.escaped_key();
      json::value label = field.value();
      const bool is_quoted = label.type() == json::json_type::string;
      parts[name] =
          is_quoted ? std::string(label.get_string().value()) : std::to_string(label.get_int64().value());
    }
    Offset offset = 0;
    auto label = labels_.begin();
    for (const ir::Dimension& dimension : type_.mapped_or_indexed_dimensions()) {
      if (is_of_block && !dimension.is_mapped()) continue;
      const auto part = parts.find(dimension.name);
      if (part == parts.end()) fail(ErrorKind::BadData, "a cell's address lacks {}", dimension.name);
      if (dimension.is_mapped()) {
        *label++ = part->second;
        continue;
      }
      const auto size = static_cast<Offset>(dimension.size);
      const Offset index = parse_all<Offset>(part->second).value_or(size);
      if (index >= size)
        fail(ErrorKind::BadData, "{}:{} is outside {}", dimension.name, part->second, to_string(type_));
      offset = offset * size + index;
    }
    return offset;
  }

  const ir::Type& type_;
  ir::Type dense_;
  ir::Names names_;
  ir::Names labels_;
  RowCollector rows_;
  /// The value of a dense type.
  Tensor whole_;
};

}  // namespace

bool can_be_inline(const ir::Type& type, const Tensor& value) {
  const bool is_mixed = !type.is_dense() && !type.dense_part().is_scalar();
  const auto is_plain = [&](const std::string& label) {
    const auto needs_escape = [](unsigned char letter) {
      return letter < ' ' || letter == '"' || letter == '\\';
    };
    // Before a list, these are the fields of a JSON tensor.
    return !label.empty() && std::ranges::none_of(label, needs_escape) &&
           !(is_mixed && (label == "cells" || label == "blocks"));
  };
  // Deployment puts the labels outermost and writes no list of one cell, and the C++ engine follows the type.
  const bool keeps_form =
      !is_mixed || (type.mapped_or_indexed_dimensions().front().is_mapped() && type.dense_cell_count() > 1);
  return (type.is_dense() || (type.mapped_part().rank() == 1 && value.size() > 0 && keeps_form)) &&
         std::ranges::all_of(value.labels(), is_plain) &&
         std::ranges::all_of(value.to_doubles(), [](double cell) { return std::isfinite(cell); });
}

std::string encode_inline(const ir::Type& type, const Tensor& value) {
  return io::bytes_of([&](const io::Sink& sink) { write_cells(type, value, true, sink); });
}

void write_json(const ir::Type& type, const Tensor& value, const io::Sink& sink) {
  write_cells(type, value, false, sink);
}

Tensor decode_json(const ir::Type& type, std::string json) try {
  if (type.rank() > kDeepestList)
    fail(ErrorKind::Limit, "a JSON tensor may have {} dimensions, not {}", kDeepestList, type.rank());
  json.reserve(json.size() + simdjson::SIMDJSON_PADDING);
  json::parser parser;
  json::document document = parser.iterate(json.data(), json.size(), json.capacity());
  if (type.cell() == ir::CellType::Double) return Reader<double>(type, ElementType::Double).read(document);
  return Reader<float>(type, ElementType::Float).read(document);
} catch (const simdjson::simdjson_error& error) {
  fail(ErrorKind::BadData, "expected a {} as JSON: {}", to_string(type), error.what());
}

}  // namespace onnx2expr::app
