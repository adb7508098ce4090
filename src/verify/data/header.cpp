#include "verify/data/header.hpp"

#include <algorithm>
#include <map>

#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "verify/data/cells.hpp"

namespace onnx2expr::verify {
namespace {

struct Candidate {
  TableHeader header;
  std::vector<Slot> missing;
};

std::vector<std::string> names_in(const Record& record, char delimiter) {
  std::vector<Field> fields;
  split_fields(record.text, delimiter, fields);
  std::vector<std::string> names;
  for (const Field& field : fields) names.emplace_back(trimmed(field.text()));
  // numpy.savetxt writes the header as a comment.
  if (names.front().starts_with("# ")) names.front().erase(0, 2);
  return names;
}

Candidate match_by_name(const Intake& intake, const Record& record, char delimiter) {
  Candidate candidate{{.record = record, .delimiter = delimiter, .names = names_in(record, delimiter)}};
  TableHeader& header = candidate.header;
  const NameIndex index(header.names);
  if (!intake.options().expect.empty()) header.expected = index.find({intake.options().expect});
  if (!intake.options().id.empty()) header.id = index.find({intake.options().id});

  std::map<std::size_t, std::string> owners;
  const auto claim = [&](const Slot& slot) {
    const std::optional<std::size_t> column = index.find(slot.names);
    if (!column) return false;
    const std::string& owner = owners.emplace(*column, slot.names.front()).first->second;
    if (owner != slot.names.front()) {
      fail(ErrorKind::BadData, "column '{}' matches both '{}' and '{}'; give each a column of its exact name",
           header.names[*column], owner, slot.names.front());
    }
    header.uses.push_back({*column, slot});
    return true;
  };
  for (const Slot& slot : intake.open_slots()) {
    if (claim(slot)) continue;
    const bool has_room = std::cmp_less_equal(slot.cells(), header.names.size() + 1);
    const std::vector<Slot> cells = has_room ? cell_slots(slot) : std::vector<Slot>();
    if (cells.empty() || !index.find(cells.front().names)) {
      candidate.missing.push_back(slot);
      continue;
    }
    for (const Slot& cell : cells) {
      if (!claim(cell)) candidate.missing.push_back(cell);
    }
  }
  return candidate;
}

std::vector<std::size_t> spare_columns(const TableHeader& header) {
  std::vector<bool> is_used(header.names.size());
  for (const TableHeader::Use& use : header.uses) is_used[use.column] = true;
  std::vector<std::size_t> spare;
  for (std::size_t column = 0; column < header.names.size(); ++column) {
    const bool has_role = is_used[column] || column == header.expected || column == header.id;
    if (!has_role && !header.names[column].empty()) spare.push_back(column);
  }
  return spare;
}

/// The longest family of columns such as f0, f1, f2, by their numbers.
std::map<std::int64_t, std::size_t> numbered_columns(const TableHeader& header) {
  std::map<std::string, std::map<std::int64_t, std::size_t>> families;
  for (const std::size_t column : spare_columns(header)) {
    const std::string& name = header.names[column];
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    if (const auto number = parse_all<std::int64_t>(name.substr(digits)))
      families[name.substr(0, digits)].emplace(*number, column);
  }
  const auto longest =
      std::ranges::max_element(families, {}, [](const auto& family) { return family.second.size(); });
  return longest != families.end() ? longest->second : std::map<std::int64_t, std::size_t>();
}

bool is_all_numbers(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [](const std::string& name) { return parse_number(name).has_value(); });
}

/// A model often has one nameless row of features. Its columns are then told by their numbers, or by order.
bool match_without_names(const Intake& intake, Candidate& candidate) {
  if (candidate.missing.size() != 1) return false;
  const Slot slot = candidate.missing.front();
  const RankProfile::Input& input = intake.profile().inputs[slot.input];
  if (input.features.size() != 1 || slot.cells() != cell_count(input.shape) || slot.cells() < 2) return false;

  TableHeader& header = candidate.header;
  const std::map<std::int64_t, std::size_t> numbered = numbered_columns(header);
  std::vector<std::size_t> columns;
  if (std::ssize(numbered) == slot.cells() &&
      numbered.rbegin()->first - numbered.begin()->first + 1 == slot.cells() &&
      numbered.begin()->first <= 1) {
    for (const auto& [number, column] : numbered) columns.push_back(column);
  } else if (2 * std::ssize(numbered) <= slot.cells() && !is_all_numbers(header.names)) {
    columns = spare_columns(header);
    header.is_by_order = true;
  }
  if (std::ssize(columns) != slot.cells()) return false;
  const std::vector<Slot> cells = cell_slots(slot);
  for (std::size_t cell = 0; cell < cells.size(); ++cell) header.uses.push_back({columns[cell], cells[cell]});
  return true;
}

TableHeader checked(const Intake& intake, TableHeader header) {
  const auto require = [&](const std::string& name, bool is_found, std::string_view option) {
    if (name.empty() || is_found) return;
    fail(ErrorKind::BadData, "there is no column '{}' for {}; found {}", name, option,
         names_to_choose(name, header.names));
  };
  require(intake.options().expect, header.expected.has_value(), "--expect");
  require(intake.options().id, header.id.has_value(), "--id");
  return header;
}

/// Its line and delimiter are the likeliest to be the header's.
auto likeness(const Candidate& candidate) {
  const auto is_word = [](const std::string& name) { return !parse_number(name); };
  return std::pair(candidate.header.uses.size(), std::ranges::count_if(candidate.header.names, is_word));
}

}  // namespace

TableHeader find_header(const Intake& intake, const std::vector<Record>& records) {
  std::vector<Candidate> candidates;
  for (const Record& record : records) {
    if (trimmed(record.text).empty()) continue;
    for (const char delimiter : {',', '\t', ';', '|'}) {
      if (delimiter != ',' && !record.text.contains(delimiter)) continue;
      candidates.push_back(match_by_name(intake, record, delimiter));
    }
    // Of the delimiters that fit, the right one gives the most columns.
    std::optional<TableHeader> best;
    for (const Candidate& candidate : candidates) {
      if (candidate.missing.empty() && (!best || candidate.header.names.size() > best->names.size())) {
        best = candidate.header;
      }
    }
    if (best) return checked(intake, *best);
  }
  if (candidates.empty()) fail(ErrorKind::BadData, "it is empty");

  // Rows of data never pass for a header: the search ends at the first one.
  const auto is_data = [](const Candidate& candidate) {
    const std::vector<std::string>& names = candidate.header.names;
    return is_all_numbers(names) && !std::ranges::all_of(names, &std::string::empty);
  };
  for (Candidate candidate : candidates) {
    if (match_without_names(intake, candidate)) return checked(intake, candidate.header);
    if (is_data(candidate)) break;
  }
  const Candidate& likeliest = *std::ranges::max_element(candidates, {}, likeness);
  if (is_data(likeliest))
    fail(ErrorKind::BadData, "expected a header row that names the columns, but found only numbers");
  checked(intake, likeliest.header);
  refuse_missing(likeliest.missing, "column", likeliest.header.names);
}

}  // namespace onnx2expr::verify
