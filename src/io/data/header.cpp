#include "io/data/header.hpp"

#include <algorithm>

#include "io/data/cells.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

/// A row as it reads with one delimiter.
struct Reading {
  TableHeader header;
  std::int64_t numbers = 0;
  std::int64_t words = 0;
  std::string failure;

  bool is_all_numbers() const { return numbers > 0 && words == 0; }
};

Reading reading_of(const Record& record, char delimiter, const DataOptions& options) {
  std::vector<Field> fields;
  split_fields(record.text, delimiter, fields);
  Reading reading{{.record = record, .delimiter = delimiter}};
  std::vector<std::string>& names = reading.header.names;
  for (const Field& field : fields) {
    const std::string cell(trimmed(field.text()));
    if (!cell.empty()) ++(parse_number(cell, options.decimal_comma) ? reading.numbers : reading.words);
    names.push_back(options.no_header ? std::to_string(names.size() + 1) : cell);
  }
  // numpy.savetxt writes the header as a comment.
  if (names.front().starts_with("# ")) names.front().erase(0, 2);
  return reading;
}

/// The delimiter that gives the most columns comes first.
std::vector<Reading> readings_of(const Record& record, const DataOptions& options) {
  std::vector<Reading> readings;
  for (const char delimiter : {'\t', ';', '|'}) {
    if (record.text.contains(delimiter)) readings.push_back(reading_of(record, delimiter, options));
  }
  // With no names to go by, a decimal comma would pass for the delimiter.
  if (readings.empty() || !(options.no_header && options.decimal_comma))
    readings.insert(readings.begin(), reading_of(record, ',', options));
  std::ranges::stable_sort(readings, std::greater(),
                           [](const Reading& one) { return one.header.names.size(); });
  return readings;
}

bool try_to_match(const Intake& intake, Reading& reading) {
  const DataOptions& options = intake.options();
  if (!options.no_header && reading.is_all_numbers() && options.columns.empty()) {
    reading.failure = text(
        "expected a header row that names the columns, but line {} has only numbers: {}. If "
        "those are their names, choose with --columns NAME=FIRST..LAST",
        reading.header.record.line, quoted_briefly(reading.header.names));
    return false;
  }
  try {
    reading.header.match = match_columns(intake, reading.header.names,
                                         options.no_header ? Container::Table : Container::HeaderRow);
    return true;
  } catch (const Error& error) {
    reading.failure = error.what();
    return false;
  }
}

}  // namespace

TableHeader find_header(const Intake& intake, const std::vector<Record>& records) {
  const DataOptions& options = intake.options();
  std::optional<Reading> likeliest;
  for (const Record& record : records) {
    if (record.text.find_first_not_of(" \t") == std::string_view::npos) continue;
    bool is_data = options.no_header;
    for (Reading& reading : readings_of(record, options)) {
      if (try_to_match(intake, reading)) return std::move(reading.header);
      is_data = is_data || (reading.is_all_numbers() && reading.numbers > 1);
      const auto cells = [](const Reading& one) { return std::pair(one.words + one.numbers, one.words); };
      if (!likeliest || cells(reading) > cells(*likeliest)) likeliest = std::move(reading);
    }
    // Rows above the header are skipped, so it never comes after a row of data.
    if (is_data) break;
  }
  if (!likeliest) fail(ErrorKind::BadData, "it is empty");
  const bool may_be_data = !options.no_header && likeliest->numbers > 0;
  fail(
      ErrorKind::BadData, "{}{}", likeliest->failure,
      may_be_data ? ". If the file has no header, add --no-header; its columns are then 1, 2 and so on" : "");
}

}  // namespace onnx2expr::io
