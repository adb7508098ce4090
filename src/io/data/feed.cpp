#include <map>
#include <ranges>

#include "io/data/envelope.hpp"
#include "io/data/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

using Kind = JsonDocument::Kind;

/// Finds the documents in a file's values, and hands them over in blocks.
class FeedReader {
 public:
  /// Documents of another type than `type` are skipped, unless that is empty.
  FeedReader(Intake& intake, std::string path, std::string type)
      : intake_(&intake), path_(std::move(path)), type_(std::move(type)) {}

  void read(bool has_lines) {
    for_each_value(path_, has_lines, [&](Json value, std::int64_t line, std::int64_t bytes_read) {
      line_ = line;
      bytes_read_ = bytes_read;
      add(value);
    });
    flush();
  }

  bool has_documents() const { return fields_.has_value(); }
  std::vector<std::string> other_types() const {
    return std::ranges::to<std::vector>(std::views::keys(skipped_));
  }

  void give_notes() const {
    if (removals_ > 0) intake_->note(text("{}: skipped {} remove operations", path_, removals_));
    std::int64_t skipped = 0;
    for (const std::int64_t count : std::views::values(skipped_)) skipped += count;
    if (skipped > 0) {
      intake_->note(text("{}: skipped {} documents of the type {}, since the profile ranks only '{}'", path_,
                         skipped, quoted_names(other_types()), type_));
    }
    if (const std::vector<Slot> unset = fields_ ? fields_->never_set() : std::vector<Slot>(); !unset.empty())
      intake_->note(text("{}: no document has a value for {}", path_, quoted_slots(unset)));
  }

 private:
  std::string_view unit() const { return line_ > 0 ? "line" : "document"; }

  /// A document, a list or a page of documents, or a query's result.
  void add(Json value) {
    if (value.is_array()) {
      for (const Json item : simdjson::dom::array(value)) add(item);
      return;
    }
    const std::int64_t number = line_ > 0 ? line_ : documents_ + 1;
    const auto place = [&] { return text("{} {}", unit(), number); };
    if (!value.is_object()) in_context(place, [&] { refuse_json("a document", value); });
    const Envelope envelope(value);
    if (envelope.root) {
      if (const auto hits = member(*envelope.root, "children")) add(*hits);
      return;
    }
    if (envelope.is_page && envelope.page) return add(*envelope.page);
    if (envelope.is_progress && envelope.members == 1) return;
    ++documents_;
    if (const std::string_view type = envelope.document_type();
        !type.empty() && !type_.empty() && type != type_) {
      ++skipped_[std::string(type)];
    } else if (envelope.operation == "remove") {
      ++removals_;
    } else {
      const Kind kind = envelope.kind();
      if (fields_ && fields_->kind() != kind) {
        flush();
        fields_.reset();
      }
      in_context(place, [&] { add_document(value, envelope, kind); });
      rows_.numbers.push_back(number);
      ragged_cells_ += intake_->ragged_cells(rows_.documents, std::ssize(rows_.numbers) - 1);
      if (std::ssize(rows_.numbers) == rows_.documents.count || ragged_cells_ >= kCellsInBlock) flush();
    }
  }

  void add_document(Json value, const Envelope& envelope, Kind kind) {
    if (envelope.operation == "update")
      fail(ErrorKind::BadData, "an update holds only part of a document; use puts");
    // A put may have no fields at all.
    const JsonDocument document{kind, kind == Kind::Record ? value : envelope.fields};
    FieldReader& fields = fields_ ? *fields_ : fields_.emplace(*intake_, document);
    // Vespa's numbers are doubles, which take twice the memory of a model's floats.
    if (rows_.numbers.empty())
      rows_ = intake_->new_block((intake_->block_size() + 1) / 2, text("{} {}", path_, unit()));
    fields.read(document, std::ssize(rows_.numbers), rows_.documents);

    const auto named = [&](const std::string& name, std::string_view option) {
      std::optional<Json> found =
          reported_or_field(document, name).or_else([&] { return member(value, name); });
      if (!found) fail(ErrorKind::BadData, "there is no field '{}' for {}", name, option);
      return *found;
    };
    const DataOptions& options = intake_->options();
    if (!options.expect.empty()) {
      Tensor score = Tensor::borrow(ElementType::Double, {}, &rows_.expected_scores.emplace_back());
      TensorReader({}, 1).store(named(options.expect, "--expect"), score, 0);
    }
    if (const std::optional<Json> id = options.id.empty() ? envelope.id : named(options.id, "--id")) {
      rows_.ids.resize(rows_.numbers.size());
      rows_.ids.push_back(id->is_string() ? std::string(text_of(id)) : simdjson::minify(*id));
    }
  }

  void flush() {
    if (rows_.numbers.empty() || !fields_) return;
    fields_->require_right_names();
    if (!rows_.ids.empty()) rows_.ids.resize(rows_.numbers.size());
    intake_->deliver(rows_, std::ssize(rows_.numbers), share_of_file(path_, bytes_read_));
    rows_ = {};
    ragged_cells_ = 0;
  }

  Intake* intake_;
  std::string path_;
  std::string type_;
  std::optional<FieldReader> fields_;
  Rows rows_;
  std::int64_t ragged_cells_ = 0;
  /// 0 in a file of one value.
  std::int64_t line_ = 0;
  std::int64_t bytes_read_ = 0;
  std::int64_t documents_ = 0;
  std::int64_t removals_ = 0;
  /// By type.
  std::map<std::string, std::int64_t> skipped_;
};

}  // namespace

void read_json(Intake& intake, const std::string& path, bool has_lines) {
  const Signature& signature = intake.signature();
  FeedReader reader(intake, path, signature.document_type());
  reader.read(has_lines);
  const std::vector<std::string> others = reader.other_types();
  if (reader.has_documents() || others.empty()) return reader.give_notes();
  if (others.size() > 1 || signature.has_schema(others.front()) || size_of_file(path) == 0) {
    fail(ErrorKind::BadData, "the profile ranks documents of the type '{}', but these are of the type {}",
         signature.document_type(), quoted_names(others));
  }
  // A new package's schema is named after its model, so a feed from elsewhere has another name for it.
  intake.note(text("{}: the application has no schema '{}', so these documents are read as those of '{}'",
                   path, others.front(), signature.document_type()));
  FeedReader renamed(intake, path, "");
  renamed.read(has_lines);
  renamed.give_notes();
}

}  // namespace onnx2expr::io
