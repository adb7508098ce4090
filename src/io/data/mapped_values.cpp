#include "io/data/mapped_values.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "io/data/cells.hpp"
#include "io/data/documents.hpp"
#include "io/data/signature.hpp"
#include "io/data/tensor_values.hpp"
#include "ir/rounding.hpp"
#include "tensor/context.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

/// The label for each dimension.
using Address = std::map<std::string, std::string>;

/// Collects the rows of one value. As in Vespa, a later cell replaces an earlier one with its address.
class RowBuilder {
 public:
  explicit RowBuilder(const ir::Type& type)
      : type_(type),
        dimensions_(type.mapped_part().names()),
        width_(type.dense_cell_count()),
        dense_(type.dense_part(), width_),
        cells_(cells_for(type), {0}) {}

  const ir::Type& type() const { return type_; }
  bool is_sparse() const { return std::ssize(dimensions_) == type_.rank(); }
  const ir::Names& mapped_dimensions() const { return dimensions_; }
  const TensorReader& dense() const { return dense_; }
  Tensor& cells() { return cells_; }

  /// Where the row's cells begin. A new row has zeros.
  std::int64_t row_at(const Address& address) {
    std::string key;
    for (const std::string& dimension : dimensions_) {
      if (!address.contains(dimension))
        fail(ErrorKind::BadData, "an address in {} needs a label for {}", to_string(type_), dimension);
      key += text("{}:{}", address.at(dimension).size(), address.at(dimension));
    }
    const auto [entry, is_new] = offsets_.try_emplace(std::move(key), std::ssize(offsets_) * width_);
    if (!is_new) return entry->second;
    for (const std::string& dimension : dimensions_) labels_.push_back(address.at(dimension));
    if (entry->second + width_ > limits::kCells)
      fail(ErrorKind::Limit, "the tensor is past the limit of {} cells", limits::kCells);
    if (entry->second == cells_.size()) {
      Tensor larger(cells_.element_type(), {(2 * cells_.size()) + width_});
      copy_cells(cells_, larger, 0);
      cells_ = larger;
    }
    dense_.store_zeros(cells_, entry->second);
    return entry->second;
  }

  std::int64_t cell_at(const Address& address) {
    for (const auto& [dimension, label] : address) {
      if (!type_.has(dimension))
        fail(ErrorKind::BadData, "{} has no dimension '{:.40}'", to_string(type_), dimension);
    }
    const auto label_of = [&](const std::string& name) {
      return address.contains(name) ? address.at(name) : std::string();
    };
    return row_at(address) + dense_.position_of(label_of);
  }

  Tensor value() && {
    // The copy leaves the room for further rows behind.
    Tensor used(cells_.element_type(), {std::ssize(offsets_) * width_});
    copy_cells(cells_, 0, used.size(), used, 0);
    return stored_rows(type_, used).labelled(std::move(labels_));
  }

 private:
  ir::Type type_;
  ir::Names dimensions_;
  std::int64_t width_;
  TensorReader dense_;
  Tensor cells_;
  std::vector<std::string> labels_;
  std::unordered_map<std::string, std::int64_t> offsets_;
};

void add_row(RowBuilder& rows, const Address& address, Json cells) {
  const std::int64_t offset = rows.row_at(address);
  if (cells.is_object() || cells.is_null()) refuse_json(rows.is_sparse() ? "a number" : "a list", cells);
  rows.dense().store(cells, rows.cells(), offset);
}

void add_labelled(RowBuilder& rows, std::string_view label, Json cells) {
  if (rows.mapped_dimensions().size() > 1)
    fail(ErrorKind::BadData, "{} needs a list of cells or blocks, each with its address",
         to_string(rows.type()));
  in_context([&] { return text("label '{:.40}'", label); },
             [&] { add_row(rows, {{rows.mapped_dimensions().front(), std::string(label)}}, cells); });
}

/// What "cells" or "blocks" holds.
void add_all(RowBuilder& rows, Json items) {
  if (items.is_object()) {
    for (const auto [label, cells] : simdjson::dom::object(items)) add_labelled(rows, label, cells);
    return;
  }
  if (!items.is_array()) refuse_json(text("the cells of a {}", to_string(rows.type())), items);
  for (const Json item : simdjson::dom::array(items)) {
    const std::optional<Json> labels = member(item, "address");
    const std::optional<Json> cell = member(item, "value");
    const std::optional<Json> block = member(item, "values");
    if (!labels || !labels->is_object() || !(cell || block))
      refuse_json(text("an 'address' with its 'value' or 'values', for a {}", to_string(rows.type())), item);
    Address address;
    for (const auto [dimension, label] : simdjson::dom::object(*labels))
      address[std::string(dimension)] = label_in(label);
    if (cell) {
      const std::int64_t offset = rows.cell_at(address);
      store_cell(*cell, rows.cells(), offset);
    } else {
      add_row(rows, address, *block);
    }
  }
}

class LiteralParser {
 public:
  LiteralParser(RowBuilder& rows, std::string_view literal) : rows_(&rows), rest_(literal) {
    for (const ir::Dimension& dimension : take_type(rows.type(), rest_))
      (dimension.is_mapped() ? mapped_ : indexed_).push_back(dimension);
  }

  void parse() {
    Address address;
    items([&] { accept('{') ? addressed_cell() : labelled(address, 0); });
    if (!trimmed(rest_).empty()) refuse("the end");
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    fail(ErrorKind::BadData, "expected {} in a literal of {}, but found '{:.40}'", expected,
         to_string(rows_->type()), rest_);
  }

  bool accept(char token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char token) {
    if (!accept(token)) refuse(text("'{}'", token));
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view word() {
    rest_ = trimmed(rest_);
    const std::string_view found = take(rest_.find_first_of(" \t\r\n,:]}"));
    if (found.empty()) refuse("a label or a value");
    return found;
  }

  std::string label() {
    for (const char quote : {'"', '\''}) {
      if (!accept(quote)) continue;
      const std::string found(take(rest_.find(quote)));
      expect(quote);
      return found;
    }
    return std::string(word());
  }

  void items(const std::function<void()>& item) {
    expect('{');
    rest_of_items(item);
  }

  void rest_of_items(const std::function<void()>& item) {
    while (!accept('}')) {
      item();
      if (!accept(',')) return expect('}');
    }
  }

  void addressed_cell() {
    Address address;
    rest_of_items([&] {
      const std::string dimension(word());
      expect(':');
      address[dimension] = label();
    });
    expect(':');
    const std::int64_t offset = rows_->cell_at(address);
    store_text(rows_->cells(), offset, word());
  }

  /// Braces nest once for each mapped dimension.
  void labelled(Address& address, std::size_t level) {
    address[mapped_[level].name] = label();
    expect(':');
    if (level + 1 < mapped_.size()) return items([&] { labelled(address, level + 1); });
    const std::int64_t offset = rows_->row_at(address);
    if (rows_->is_sparse()) return store_text(rows_->cells(), offset, word());
    if (!accept('[')) return rows_->dense().store_literal(word(), rows_->cells(), offset);
    std::size_t end = 0;
    for (int depth = 1; depth > 0; ++end) {
      if (end == rest_.size()) refuse("a list that ends");
      depth += rest_[end] == '[' ? 1 : rest_[end] == ']' ? -1 : 0;
    }
    rows_->dense().store_in_order(indexed_, take(end), rows_->cells(), offset);
  }

  RowBuilder* rows_;
  std::string_view rest_;
  /// Both in the order in which the type is written.
  ir::Dimensions mapped_;
  ir::Dimensions indexed_;
};

}  // namespace

Shape shape_of_rows(const ir::Type& type, std::int64_t rows) {
  return stacked(rows, type.dense_part().shape());
}

Tensor no_rows(const ir::Type& type) { return {cells_for(type), shape_of_rows(type, 0)}; }

Tensor stored_rows(const ir::Type& type, const Tensor& cells) {
  const Shape shape = shape_of_rows(type, cells.size() / type.dense_cell_count());
  if (ir::decay(type.cell()) == type.cell()) return cells.cast(cells_for(type)).reshaped(shape);
  const Tensor floats = cells.cast(ElementType::Float);
  Tensor stored(ElementType::Float, shape);
  std::ranges::transform(floats.cells<float>(), stored.mutable_cells<float>().begin(),
                         [&](float cell) { return static_cast<float>(ir::as_cell(cell, type.cell())); });
  return stored;
}

bool holds_addresses(Json value) {
  Json first;
  return value.is_object() ||
         (value.is_array() && (value.at(0).get(first) != simdjson::SUCCESS || first.is_object()));
}

Tensor mapped_in_json(const ir::Type& type, Json value) {
  if (value.is_null()) return no_rows(type);
  if (value.is_string()) return mapped_in_literal(type, std::string_view(value));
  RowBuilder rows(type);
  if (!value.is_object()) {
    add_all(rows, value);
    return std::move(rows).value();
  }
  // From the first key that is a label on, Vespa takes all keys for labels.
  bool has_labels = false;
  for (const auto [key, item] : simdjson::dom::object(value)) {
    if (!has_labels && key == "type" && item.is_string()) continue;
    // A label may be "cells" too, and then it has a number or a list of numbers.
    if (!has_labels && (key == "cells" || key == "blocks") && holds_addresses(item)) {
      add_all(rows, item);
    } else {
      has_labels = true;
      add_labelled(rows, key, item);
    }
  }
  return std::move(rows).value();
}

Tensor mapped_in_literal(const ir::Type& type, std::string_view literal) {
  RowBuilder rows(type);
  LiteralParser(rows, literal).parse();
  return std::move(rows).value();
}

}  // namespace onnx2expr::io
