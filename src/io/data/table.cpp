#include <simdjson.h>

#include <algorithm>
#include <array>

#include "io/data/cells.hpp"
#include "io/data/header.hpp"
#include "io/data/parallel.hpp"
#include "io/data/readers.hpp"
#include "io/data/tensor_values.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

/// Title rows and empty rows may come before the header.
constexpr std::int64_t kRowsToSearch = 20;
constexpr std::int64_t kRowsForAThread = 512;

/// As a category, text that is off by a space or by its encoding would count as unseen, with no sign of it.
std::string category_in(const Field& field) {
  if (!field.is_quoted && trimmed(field.raw) != field.raw) {
    fail(ErrorKind::BadData,
         "'{:.40}' begins or ends with a space; remove it, or put the cell in quotes to keep it", field.raw);
  }
  if (!simdjson::validate_utf8(field.raw))
    fail(ErrorKind::BadData, "the text is not UTF-8; save the file as UTF-8");
  return field.text();
}

/// One document's value for an input whose length varies.
Tensor list_in(const Field& field, const RaggedInput& input) {
  if (input.element_type == ElementType::String && !trimmed(field.raw).empty()) {
    simdjson::dom::parser parser;
    Json list;
    if (parser.parse(field.text()).get(list) != simdjson::SUCCESS || !list.is_array())
      fail(ErrorKind::BadData, R"(expected a list in JSON, such as ["a", "b"], but found '{:.40}')",
           field.raw);
    return nested_lists(list, ElementType::String);
  }
  const std::int64_t count = count_in_list(field.raw);
  if (count % input.width() != 0)
    fail(ErrorKind::BadData, "expected {} numbers for each position, but found {} in all", input.width(),
         count);
  Tensor values(input.element_type, with_length(input.shape, count / input.width()));
  store_list(values, 0, count, field.raw);
  return values;
}

/// Spreadsheets often end in one. Only its label tells it from a document, and a category is no label.
bool is_summary_row(const Record& record, const TableHeader& header) {
  if (std::ranges::contains(header.match.uses, 0UZ, &ColumnUse::column)) return false;
  std::vector<Field> fields;
  split_fields(record.text, header.delimiter, fields);
  const NameIndex label({fields.front().text()});
  return std::ranges::any_of(std::array{"total", "totals", "grand total", "sum", "average", "mean"},
                             [&](const char* word) { return !label.find(word).empty(); });
}

class RowParser {
 public:
  RowParser(const Intake& intake, const TableHeader& header)
      : intake_(&intake), header_(&header), decimal_comma_(intake.options().decimal_comma) {}

  void parse(const Record& record, std::int64_t row, Rows& rows) {
    split_fields(record.text, header_->delimiter, fields_);
    require_width(record);
    std::size_t column = 0;
    const auto place = [&] {
      return text("line {}, column {} ('{}')", record.line, column + 1, header_->names[column]);
    };
    in_context(place, [&] {
      for (const ColumnUse& use : header_->match.uses) {
        column = use.column;
        store(fields_[column], use, intake_->offset_of(use.slot, row), rows.documents.inputs[use.slot.input]);
      }
      const auto position = static_cast<std::size_t>(row);
      if (header_->match.expected) {
        column = *header_->match.expected;
        Tensor score = Tensor::borrow(ElementType::Double, {}, &rows.expected_scores[position]);
        store_text(score, 0, fields_[column].raw, decimal_comma_);
      }
      if (header_->match.id) rows.ids[position] = fields_[*header_->match.id].text();
    });
  }

 private:
  /// A row may have more or fewer cells than the header only where those are empty.
  void require_width(const Record& record) {
    const std::vector<std::string>& names = header_->names;
    if (fields_.size() == names.size()) return;
    const auto common = static_cast<std::ptrdiff_t>(std::min(fields_.size(), names.size()));
    const auto is_empty = [](const Field& field) { return trimmed(field.raw).empty(); };
    if (!std::all_of(fields_.begin() + common, fields_.end(), is_empty) ||
        !std::all_of(names.begin() + common, names.end(), std::mem_fn(&std::string::empty))) {
      fail(ErrorKind::BadData, "line {}: expected {} cells, as in line {}, but found {}", record.line,
           names.size(), header_->record.line, fields_.size());
    }
    fields_.resize(names.size());
  }

  void store(const Field& field, const ColumnUse& use, std::int64_t offset, Tensor& input) const {
    const Slot& slot = use.slot;
    if (slot.ragged != nullptr) {
      return store_rows(
          input, offset,
          feature_for(intake_->signature(), slot, header_->names[use.column], list_in(field, *slot.ragged)));
    }
    const bool is_text = input.element_type() == ElementType::String;
    const bool is_list_of_one = !is_text && !slot.shape.empty() && field.raw.starts_with('[');
    if (slot.cells() > 1 || is_list_of_one) {
      store_list(input, offset, slot.cells(), field.raw);
    } else if (is_text) {
      store_text(input, offset, category_in(field));
    } else {
      store_text(input, offset, field.raw, decimal_comma_);
    }
  }

  const Intake* intake_;
  const TableHeader* header_;
  bool decimal_comma_;
  std::vector<Field> fields_;
};

/// Takes the rows that are no documents out of a table.
class EmptyRows {
 public:
  explicit EmptyRows(const TableHeader& header)
      : header_(&header), blanks_{' ', '\t', '"', header.delimiter} {}

  bool should_skip(const Record& record) {
    const bool has_one_column = header_->names.size() == 1;
    // This is how a lone missing value is written.
    const bool is_empty_cell = has_one_column && record.text.contains('"');
    if (is_empty_cell || record.text.find_first_not_of(blanks_) != std::string_view::npos) {
      if (doubtful_ > 0) {
        fail(
            ErrorKind::BadData,
            "line {} is empty, and may be a gap or a document whose values are all missing; remove it, write "
            "NaN in a cell, or for eval name each document with --id",
            first_doubtful_line_);
      }
      return false;
    }
    const bool may_be_document =
        !header_->match.id && (has_one_column || record.text.contains(header_->delimiter));
    if (may_be_document && doubtful_++ == 0) first_doubtful_line_ = record.line;
    return true;
  }

  /// Those since the last document that have a cell for each column.
  std::int64_t doubtful() const { return doubtful_; }

 private:
  const TableHeader* header_;
  std::string blanks_;
  std::int64_t doubtful_ = 0;
  std::int64_t first_doubtful_line_ = 0;
};

}  // namespace

void read_table(Intake& intake, const std::string& path) {
  std::ifstream file = open_data_file(path);
  RecordReader reader(file);
  const TableHeader header = find_header(intake, reader.next(kRowsToSearch));
  refuse_masks(intake.signature(), header.names);
  intake.prepare(header.match.derived, Values::OfModel);
  reader.resume_at(header.record);
  if (!intake.options().no_header) reader.next(1);

  EmptyRows empty_rows(header);
  std::int64_t summary_line = 0;
  for (std::vector<Record> records; !(records = reader.next(intake.block_size())).empty();) {
    std::erase_if(records, [&](const Record& record) { return empty_rows.should_skip(record); });
    if (!records.empty()) summary_line = is_summary_row(records.back(), header) ? records.back().line : 0;
    Rows rows = intake.new_block(std::ssize(records), path + " line");
    for (const Record& record : records) rows.numbers.push_back(record.line);
    if (header.match.expected) rows.expected_scores.resize(records.size());
    if (header.match.id) rows.ids.resize(records.size());
    for_slices(std::ssize(records), kRowsForAThread, intake.threads(),
               [&](std::int64_t first, std::int64_t end) {
                 RowParser parser(intake, header);
                 for (std::int64_t row = first; row < end; ++row)
                   parser.parse(records[static_cast<std::size_t>(row)], row, rows);
               });
    intake.deliver(rows, std::ssize(records), share_of_file(path, reader.bytes_read()));
  }
  if (summary_line > 0 && header.match.id != 0UZ) {
    fail(ErrorKind::BadData,
         "line {} looks like a row of totals; remove it, or for eval show its label with --id '{}'",
         summary_line, header.names.front());
  }
  if (empty_rows.doubtful() > 0) {
    intake.note(
        text("{}: skipped {} empty rows at the end; to score a row whose values are all missing, write "
             "NaN in a cell",
             path, empty_rows.doubtful()));
  }
}

}  // namespace onnx2expr::io
