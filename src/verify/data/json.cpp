#include <algorithm>
#include <array>
#include <new>
#include <unordered_map>

#include "tensor/context.hpp"
#include "tensor/strings.hpp"
#include "verify/data/json_values.hpp"
#include "verify/data/readers.hpp"

namespace onnx2expr::verify {
namespace {

using simdjson::dom::element;

constexpr std::size_t kLongestLine = 256 << 20;

class DocumentReader {
 public:
  DocumentReader(Intake& intake, std::string path, std::string_view unit)
      : intake_(&intake), path_(std::move(path)), unit_(unit), is_ever_set_(intake.open_slots().size()) {
    for (const Slot& slot : intake.open_slots()) {
      for (const std::string& name : slot.names) slots_by_name_[name].push_back(readers_.size());
      readers_.emplace_back(intake.profile(), slot);
    }
  }

  /// A document, a list of documents, or a query result. `line` is 0 in a file of one JSON value.
  void add(element value, std::int64_t line, std::int64_t bytes_read) {
    bytes_read_ = bytes_read;
    if (value.is_array()) {
      for (const element item : simdjson::dom::array(value)) add(item, line, bytes_read);
    } else if (const auto root = member(value, "root")) {
      if (const auto hits = member(*root, "children")) add(*hits, line, bytes_read);
    } else if (member(value, "remove")) {
      ++removals_;
    } else {
      const std::int64_t number = line > 0 ? line : ++documents_;
      in_context([&] { return text("{} {}", unit_, number); }, [&] { add_document(value, number); });
      if (std::ssize(rows_.numbers) == rows_.documents.count) flush();
    }
  }

  void finish() {
    flush();
    if (removals_ > 0) intake_->note(text("{}: skipped {} remove operations", path_, removals_));
    if (!never_set().empty() && !seen_keys_.empty())
      intake_->note(text("{}: no document has a value for {}", path_, quoted_slots(never_set())));
  }

 private:
  void add_document(element document, std::int64_t number) {
    if (!document.is_object()) refuse_json("a document", document);
    if (member(document, "update"))
      fail(ErrorKind::BadData, "an update holds only part of a document; use puts");
    if (rows_.numbers.empty()) rows_ = intake_->new_block(intake_->block_size(), text("{} {}", path_, unit_));
    const std::int64_t row = std::ssize(rows_.numbers);
    is_set_.assign(readers_.size(), false);
    expected_.reset();
    id_.reset();

    const element fields = member(document, "fields").value_or(document);
    const bool is_hit = member(document, "relevance").has_value();
    // What ranking itself saw comes first.
    for (const std::string_view features : {"matchfeatures", "summaryfeatures", "rankfeatures"}) {
      if (const auto values = member(fields, features)) read_fields(*values, row);
    }
    read_fields(fields, row);
    store_the_rest(row, is_hit);

    const DataOptions& options = intake_->options();
    if (!options.expect.empty()) {
      if (!expected_) expected_ = member(document, options.expect);
      if (!expected_) fail(ErrorKind::BadData, "there is no field '{}' for --expect", options.expect);
      Tensor score = Tensor::borrow(ElementType::Double, {}, &rows_.expected_scores.emplace_back());
      store_cell(*expected_, score, 0);
    }
    if (!id_ && !options.id.empty()) fail(ErrorKind::BadData, "there is no field '{}' for --id", options.id);
    if (!id_) id_ = member(document, member(document, "put") ? "put" : "id");
    if (id_) {
      rows_.ids.resize(rows_.numbers.size());
      rows_.ids.push_back(id_->is_string() ? std::string(std::string_view(*id_)) : simdjson::minify(*id_));
    }
    rows_.numbers.push_back(number);
  }

  void read_fields(element fields, std::int64_t row) {
    if (!fields.is_object()) refuse_json("an object of fields", fields);
    const DataOptions& options = intake_->options();
    for (const auto [key, value] : simdjson::dom::object(fields)) {
      if (row == 0 && intake_->documents_read() == first_document_) seen_keys_.emplace_back(key);
      if (key == options.expect && !expected_) expected_ = value;
      if (key == options.id && !key.empty()) id_ = value;
      const auto slots = slots_by_name_.find(key);
      if (slots == slots_by_name_.end()) continue;
      for (const std::size_t position : slots->second) {
        if (is_set_[position] || (value.is_null() && intake_->open_slots()[position].cells() > 1)) continue;
        is_set_[position] = is_ever_set_[position] = true;
        store(position, row,
              [&](Tensor& input, std::int64_t offset) { readers_[position].store(value, input, offset); });
      }
    }
  }

  /// A feed may leave out an attribute. Any other feature, and anything in a result, must be there.
  void store_the_rest(std::int64_t row, bool is_hit) {
    std::vector<Slot> missing;
    for (std::size_t position = 0; position < readers_.size(); ++position) {
      if (is_set_[position]) continue;
      const Slot& slot = intake_->open_slots()[position];
      const auto is_attribute = [](const std::string& name) { return name.starts_with("attribute("); };
      if (is_hit || std::ranges::none_of(slot.names, is_attribute)) {
        missing.push_back(slot);
      } else {
        store(position, row,
              [&](Tensor& input, std::int64_t offset) { readers_[position].store_unset(input, offset); });
      }
    }
    if (!missing.empty()) refuse_missing(missing, is_hit ? "match feature" : "field", seen_keys_);
  }

  void store(std::size_t position, std::int64_t row, const auto& write) {
    const Slot& slot = intake_->open_slots()[position];
    in_context([&] { return text("field '{}'", slot.names.front()); },
               [&] { write(rows_.documents.inputs[slot.input], intake_->offset_of(slot, row)); });
  }

  std::vector<Slot> never_set() const {
    std::vector<Slot> slots;
    for (std::size_t position = 0; position < readers_.size(); ++position) {
      if (!is_ever_set_[position]) slots.push_back(intake_->open_slots()[position]);
    }
    return slots;
  }

  void flush() {
    if (rows_.numbers.empty()) return;
    // A tensor that no document has is a wrong name, and so are fields of which none is ever there.
    const std::vector<Slot> unset = never_set();
    const bool lacks_tensor = std::ranges::any_of(unset, [](const Slot& slot) { return slot.cells() > 1; });
    if (lacks_tensor || (!unset.empty() && unset.size() == readers_.size()))
      refuse_missing(unset, "field", seen_keys_);
    if (!rows_.ids.empty()) rows_.ids.resize(rows_.numbers.size());
    intake_->deliver(rows_, std::ssize(rows_.numbers), share_of_file(path_, bytes_read_));
    rows_ = {};
  }

  Intake* intake_;
  std::string path_;
  std::string_view unit_;
  std::int64_t first_document_ = intake_->documents_read();
  std::vector<SlotReader> readers_;
  std::unordered_map<std::string_view, std::vector<std::size_t>> slots_by_name_;
  std::vector<bool> is_ever_set_;
  /// Those of the first document, for messages.
  std::vector<std::string> seen_keys_;
  Rows rows_;
  std::int64_t documents_ = 0;
  std::int64_t removals_ = 0;
  std::int64_t bytes_read_ = 0;

  // Of the document that is being read.
  std::vector<bool> is_set_;
  std::optional<element> expected_;
  std::optional<element> id_;
};

element checked(simdjson::simdjson_result<element> parsed) {
  switch (parsed.error()) {
    case simdjson::SUCCESS: return parsed.value();
    case simdjson::EMPTY: fail(ErrorKind::BadData, "it is empty");
    case simdjson::UTF8_ERROR: fail(ErrorKind::BadData, "the text is not UTF-8; save the file as UTF-8");
    case simdjson::IO_ERROR: fail(ErrorKind::Io, "cannot read it");
    case simdjson::MEMALLOC: throw std::bad_alloc();
    default:
      fail(ErrorKind::BadData,
           "this is not valid JSON; look for a missing bracket, a comma at the end of a list, a comment, or "
           "NaN where JSON has null ({})",
           simdjson::error_message(parsed.error()));
  }
}

element parse_file(simdjson::dom::parser& parser, const std::string& path) {
  if (size_of_file(path) > simdjson::SIMDJSON_MAXSIZE_BYTES)
    fail(ErrorKind::Limit,
         "it is one JSON value, and the limit for that is 4 GiB; save a document on each line");
  return checked(parser.load(path));
}

/// As std::getline, which would take a failed read for the end of the file, and has no limit.
bool read_line(std::istream& stream, std::string& line) {
  line.clear();
  std::array<char, 1 << 12> piece;
  while (!stream.getline(piece.data(), piece.size()).bad()) {
    const bool has_line_end = stream.good();
    line.append(piece.data(), static_cast<std::size_t>(stream.gcount()) - (has_line_end ? 1 : 0));
    if (has_line_end || stream.eof()) return has_line_end || !line.empty();
    if (line.size() + piece.size() > kLongestLine) {
      fail(ErrorKind::Limit, "it is longer than the limit of {} MiB; save a document on each line",
           kLongestLine >> 20);
    }
    stream.clear();
  }
  fail(ErrorKind::Io, "cannot read it");
}

void collect_query_values(element body, std::map<std::string, element>& values) {
  if (!body.is_object()) return;
  for (const auto [key, value] : simdjson::dom::object(body)) {
    const std::size_t feature = key.find("query(");
    if (feature != std::string_view::npos) {
      values.emplace(key.substr(feature), value);
    } else {
      collect_query_values(value, values);
    }
  }
}

}  // namespace

void read_json(Intake& intake, const std::string& path, bool has_lines) {
  std::ifstream file = open_data_file(path);
  simdjson::dom::parser parser;
  std::optional<DocumentReader> reader;
  std::int64_t bytes_read = 0;
  std::int64_t number = 1;
  const auto place = [&] { return text("line {}", number); };
  for (std::string line; in_context(place, [&] { return read_line(file, line); }); ++number) {
    bytes_read += std::ssize(line) + 1;
    if (trimmed(line).empty()) continue;
    const auto parsed = parser.parse(line);
    const bool opens_one_value = trimmed(line).ends_with('[') || trimmed(line).ends_with('{');
    if (!reader && parsed.error() != simdjson::SUCCESS && (opens_one_value || !has_lines)) {
      // Not a value on each line, so one value in all.
      reader.emplace(intake, path, "document").add(parse_file(parser, path), 0, bytes_read);
      break;
    }
    if (!reader) reader.emplace(intake, path, "line");
    reader->add(in_context(place, [&] { return checked(parsed); }), number, bytes_read);
  }
  if (reader) reader->finish();
}

NamedTensors read_query(const RankProfile& profile, const std::string& path) {
  open_data_file(path);
  simdjson::dom::parser parser;
  std::map<std::string, element> given;
  collect_query_values(parse_file(parser, path), given);
  NamedTensors values;
  for (std::size_t input = 0; input < profile.inputs.size(); ++input) {
    for (const Slot& slot : feature_slots(profile, input)) {
      for (const std::string& name : slot.names) {
        if (!given.contains(name)) continue;
        Tensor& cells = values[name] = Tensor(profile.inputs[input].element_type, slot.shape);
        in_context(name, [&] { SlotReader(profile, slot).store(given.at(name), cells, 0); });
      }
    }
  }
  return values;
}

}  // namespace onnx2expr::verify
