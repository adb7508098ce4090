#include <algorithm>
#include <array>
#include <new>
#include <unordered_map>

#include "io/data/json_values.hpp"
#include "io/data/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

using simdjson::dom::element;

constexpr std::size_t kLongestLine = 256 << 20;

/// As "attribute(age)" is of "attribute", and "attribute(age) + 1" is not.
bool is_call_of(std::string_view kind, const std::string& feature) {
  return feature.starts_with(kind) && feature.find('(') == kind.size() &&
         feature.find(')') == feature.size() - 1;
}

/// Vespa reads an attribute from the field of its name alone, and a query value from no field at all.
bool is_read_by_vespa(const std::string& name, const Slot& slot) {
  if (is_call_of("query", slot.feature)) return name == slot.feature;
  return !is_call_of("attribute", slot.feature) ||
         std::ranges::contains(names_of_feature(slot.feature), name);
}

/// A plain record may have a field of the same name, but not with a document's id in it.
bool is_operation(element value, std::string_view kind) {
  const std::optional<element> id = member(value, kind);
  return id && id->is_string() && std::string_view(*id).starts_with("id:");
}

class DocumentReader {
 public:
  DocumentReader(Intake& intake, std::string path, std::string_view unit)
      : intake_(&intake), path_(std::move(path)), unit_(unit) {}

  /// A document, a list of documents, or a query result. `line` is 0 in a file of one JSON value.
  void add(element value, std::int64_t line, std::int64_t bytes_read) {
    bytes_read_ = bytes_read;
    if (value.is_array()) {
      for (const element item : simdjson::dom::array(value)) add(item, line, bytes_read);
    } else if (const auto root = member(value, "root"); root && root->is_object()) {
      if (const auto hits = member(*root, "children")) add(*hits, line, bytes_read);
    } else if (is_operation(value, "remove")) {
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
  struct Target {
    std::size_t slot = 0;
    bool is_read_by_vespa = false;
  };

  /// The field that set a slot in the document that is being read.
  struct Setter {
    /// Which of the document's objects it is in, from 1; 0 if there is none.
    int object = 0;
    std::string_view key;
    element value;
  };

  /// Any document may lack a field, so only the user's choices are matched with those of the first.
  void find_slots(element fields) {
    if (!fields.is_object()) refuse_json("an object of fields", fields);
    std::vector<std::string> keys;
    for (const auto field : simdjson::dom::object(fields)) keys.emplace_back(field.key);
    slots_ = intake_->open_slots();
    for (Slot& slot : slots_) {
      std::erase_if(slot.names, [&](const std::string& name) {
        return name != slot.feature && intake_->model_names().is_of_other_value(name, slot);
      });
    }
    const std::size_t open = slots_.size();
    for (ColumnUse& use : chosen_columns(*intake_, keys, Container::Fields)) {
      use.slot.names = {keys[use.column]};
      slots_.push_back(std::move(use.slot));
    }
    for (const Slot& slot : slots_) {
      const std::size_t position = readers_.size();
      for (const std::string& name : slot.names) {
        std::vector<Target>& targets = targets_[name];
        if (targets.empty() || targets.back().slot != position)
          targets.push_back({position, position >= open || is_read_by_vespa(name, slot)});
      }
      readers_.emplace_back(intake_->profile(), slot);
    }
    is_ever_set_.resize(slots_.size());
  }

  void add_document(element document, std::int64_t number) {
    if (!document.is_object()) refuse_json("a document", document);
    if (is_operation(document, "update"))
      fail(ErrorKind::BadData, "an update holds only part of a document; use puts");
    if (rows_.numbers.empty()) rows_ = intake_->new_block(intake_->block_size(), text("{} {}", path_, unit_));
    const std::int64_t row = std::ssize(rows_.numbers);
    const std::optional<element> wrapped = member(document, "fields");
    const element fields = wrapped.value_or(document);
    if (is_first_document()) find_slots(fields);
    is_from_vespa_ = wrapped.has_value();
    setters_.assign(slots_.size(), {});
    objects_ = 0;
    expected_.reset();
    id_.reset();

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

  bool is_first_document() const {
    return rows_.numbers.empty() && intake_->documents_read() == first_document_;
  }

  void read_fields(element fields, std::int64_t row) {
    if (!fields.is_object()) refuse_json("an object of fields", fields);
    const DataOptions& options = intake_->options();
    ++objects_;
    for (const auto [key, value] : simdjson::dom::object(fields)) {
      if (is_first_document()) seen_keys_.emplace_back(key);
      if (key == options.expect && !expected_) expected_ = value;
      if (key == options.id && !key.empty()) id_ = value;
      const auto targets = targets_.find(key);
      if (targets == targets_.end()) continue;
      for (const auto [position, is_read_by_vespa] : targets->second) {
        if ((is_from_vespa_ && !is_read_by_vespa) || (value.is_null() && slots_[position].cells() > 1))
          continue;
        Setter& setter = setters_[position];
        if (setter.object == objects_ && simdjson::minify(setter.value) != simdjson::minify(value)) {
          fail(ErrorKind::BadData,
               "the fields '{}' and '{}' give '{}' different values; remove one, or choose with --columns",
               setter.key, key, slots_[position].names.front());
        }
        if (setter.object != 0) continue;
        setter = {objects_, key, value};
        is_ever_set_[position] = true;
        store(position, row,
              [&](Tensor& input, std::int64_t offset) { readers_[position].store(value, input, offset); });
      }
    }
  }

  /// A feed may leave out an attribute. Any other feature, and anything in a result, must be there.
  void store_the_rest(std::int64_t row, bool is_hit) {
    std::vector<Slot> missing;
    for (std::size_t position = 0; position < readers_.size(); ++position) {
      if (setters_[position].object != 0) continue;
      if (is_hit || !is_call_of("attribute", slots_[position].feature)) {
        missing.push_back(as_wanted(slots_[position]));
      } else {
        store(position, row,
              [&](Tensor& input, std::int64_t offset) { readers_[position].store_unset(input, offset); });
      }
    }
    if (!missing.empty()) refuse_missing(missing, is_hit ? "match feature" : "field", seen_keys_);
  }

  void store(std::size_t position, std::int64_t row, const auto& write) {
    const Slot& slot = slots_[position];
    in_context([&] { return text("field '{}'", slot.names.front()); },
               [&] { write(rows_.documents.inputs[slot.input], intake_->offset_of(slot, row)); });
  }

  /// For a message, with a name in front that would have been read.
  Slot as_wanted(Slot slot) const {
    if (is_from_vespa_ && !is_read_by_vespa(slot.names.front(), slot))
      slot.names.insert(slot.names.begin(), slot.feature);
    return slot;
  }

  std::vector<Slot> never_set() const {
    std::vector<Slot> slots;
    for (std::size_t position = 0; position < readers_.size(); ++position) {
      if (!is_ever_set_[position]) slots.push_back(as_wanted(slots_[position]));
    }
    return slots;
  }

  void flush() {
    if (rows_.numbers.empty()) return;
    // A tensor that no document has is a wrong name. So is a field that is there in another spelling, and so
    // are fields of which none is ever there.
    const std::vector<Slot> unset = never_set();
    const NameIndex keys(unset.empty() ? std::vector<std::string>() : seen_keys_);
    const auto is_misnamed = [&](const Slot& slot) {
      return slot.cells() > 1 || !keys.find(slot, intake_->model_names()).empty();
    };
    if (std::ranges::any_of(unset, is_misnamed) || (!unset.empty() && unset.size() == readers_.size()))
      refuse_missing(unset, "field", seen_keys_);
    if (!rows_.ids.empty()) rows_.ids.resize(rows_.numbers.size());
    intake_->deliver(rows_, std::ssize(rows_.numbers), share_of_file(path_, bytes_read_));
    rows_ = {};
  }

  Intake* intake_;
  std::string path_;
  std::string_view unit_;
  std::int64_t first_document_ = intake_->documents_read();
  std::vector<Slot> slots_;
  std::vector<SlotReader> readers_;
  std::unordered_map<std::string_view, std::vector<Target>> targets_;
  std::vector<bool> is_ever_set_;
  /// Those of the first document, for messages.
  std::vector<std::string> seen_keys_;
  Rows rows_;
  std::int64_t documents_ = 0;
  std::int64_t removals_ = 0;
  std::int64_t bytes_read_ = 0;

  // Of the document that is being read.
  bool is_from_vespa_ = false;
  int objects_ = 0;
  std::vector<Setter> setters_;
  std::optional<element> expected_;
  std::optional<element> id_;
};

element checked(simdjson::simdjson_result<element> parsed) {
  switch (parsed.error()) {
    case simdjson::SUCCESS: return parsed.value();
    case simdjson::EMPTY: fail(ErrorKind::BadData, "it is empty");
    case simdjson::UTF8_ERROR: fail(ErrorKind::BadData, "the text is not UTF-8; save the file as UTF-8");
    case simdjson::IO_ERROR: fail(ErrorKind::Io, "cannot read it");
    case simdjson::BIGINT_ERROR:
      fail(ErrorKind::BadData, "it has an integer past 2^64; if that is an id, put it in quotes");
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
      const auto& [name, first] = *values.emplace(key.substr(feature), value).first;
      if (simdjson::minify(first) != simdjson::minify(value))
        fail(ErrorKind::BadData, "it gives {} two different values; remove one", name);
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
      if (!given.contains(slot.feature)) continue;
      Tensor& cells = values[slot.feature] = Tensor(profile.inputs[input].element_type, slot.shape);
      in_context(slot.feature, [&] { SlotReader(profile, slot).store(given.at(slot.feature), cells, 0); });
    }
  }
  return values;
}

}  // namespace onnx2expr::io
