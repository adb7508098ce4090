#include "io/data/stored_feed.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <ranges>
#include <spanstream>

#include "app/constants/constants.hpp"
#include "io/data/envelope.hpp"
#include "tensor/context.hpp"

namespace onnx2expr::io {
namespace {

using Field = StoredFields::Field;

/// The one form that holds every cell exactly, NaN too. Each cell has its highest byte first.
void append_hexadecimal(std::string& out, std::span<const std::byte> cells, std::size_t width) {
  static constexpr auto kPairs = [] {
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    std::array<std::array<char, 2>, 256> pairs{};
    for (std::size_t byte = 0; byte < pairs.size(); ++byte)
      pairs[byte] = {kDigits[byte / 16], kDigits[byte % 16]};
    return pairs;
  }();
  out += R"({"values":")";
  const std::size_t start = out.size();
  out.resize_and_overwrite(start + (2 * cells.size()), [&](char* digits, std::size_t) {
    for (std::size_t at = 0; at < cells.size(); ++at)
      std::memcpy(digits + start + (2 * at), kPairs[static_cast<std::size_t>(cells[at ^ (width - 1)])].data(),
                  2);
    return start + (2 * cells.size());
  });
  out += R"("})";
}

/// A feed has no form for these.
bool can_be_fed(const Tensor& rows) {
  return !std::ranges::contains(rows.labels(), "") &&
         std::ranges::all_of(rows.to_doubles(), [](double cell) { return std::isfinite(cell); });
}

class Preparer {
 public:
  Preparer(const StoredFields& stored, bool as_updates)
      : stored_(stored),
        as_updates_(as_updates),
        intake_(*stored.signature, options_, Values::OfVespa, 1,
                [this](Rows& rows) { compute(rows.documents); }) {}

  void add(const ObjectBatch& batch) {
    for (const ObjectBatch::Object& object : batch.objects) {
      batch_size_ = std::ssize(batch.objects);
      const std::string_view json = batch.text_of(object);
      in_context([&] { return text("line {}", object.line); }, [&] { add(json, object.line); });
      if (const std::string_view page = std::exchange(page_, {}); !page.empty()) add_page(page, object.line);
    }
    flush();
  }

  PreparedBatch finish() && {
    if (!reader_) return std::move(result_);
    reader_->require_right_names();
    std::set<std::string>& never_set = result_.counts.never_set.emplace();
    for (const Slot& slot : reader_->never_set()) never_set.insert(slot.names.front());
    return std::move(result_);
  }

 private:
  struct Operation {
    std::string_view json;
    /// In the block, for a document that gets the fields.
    std::optional<std::int64_t> row;
    /// As JSON, for an update.
    std::string id;
  };

  void add(std::string_view json, std::int64_t line) {
    const Json value = checked(parser_.parse(json.data(), json.size(), false));
    const Envelope envelope(value);
    if (envelope.is_progress && envelope.members == 1) return;
    if (envelope.is_page && envelope.page) {
      for (const auto& [key, documents] : members_.members_of(json))
        page_ = key == "documents" ? documents : page_;
      return;
    }
    if (envelope.kind() != JsonDocument::Kind::Fed)
      refuse_json(R"(a Vespa document, with "put" or "id", and "fields")", value);
    const std::string_view type = envelope.document_type();
    FeedCounts& counts = result_.counts;
    if (!type.empty() && type != stored_.signature->document_type()) {
      ++counts.others[std::string(type)];
    } else if (envelope.operation == "update" || envelope.operation == "remove") {
      ++(envelope.operation == "update" ? counts.updates : counts.removals);
    } else {
      ++counts.prepared;
      if (!stored_.stamp_field.empty()) return add_document(json, envelope, line);
    }
    if (!as_updates_) operations_.push_back({json});
  }

  void add_document(std::string_view json, const Envelope& envelope, std::int64_t line) {
    if (as_updates_ && envelope.document_type().empty())
      fail(ErrorKind::BadData, R"(an update needs the document's whole id, such as "id:shop:{}::1")",
           stored_.signature->document_type());
    const JsonDocument document{JsonDocument::Kind::Fed, envelope.fields};
    FieldReader& reader = reader_ ? *reader_ : reader_.emplace(intake_, document);
    if (rows_.numbers.empty()) rows_ = intake_.new_block(batch_size_, "line");
    reader.read(document, std::ssize(rows_.numbers), rows_.documents);
    operations_.push_back(
        {json, std::ssize(rows_.numbers), as_updates_ && envelope.id ? simdjson::minify(*envelope.id) : ""});
    rows_.numbers.push_back(line);
  }

  void add_page(std::string_view documents, std::int64_t line) {
    flush();
    std::ispanstream stream(documents);
    ObjectReader page(stream);
    for (ObjectBatch batch; !(batch = page.next(stored_.documents_in_batch())).objects.empty();) {
      for (ObjectBatch::Object& object : batch.objects) object.line = line;
      add(batch);
    }
  }

  void compute(const Documents& documents) {
    values_ = stored_.compute(documents);
    for (auto [values, field] : std::views::zip(values_, stored_.fields)) {
      if (field.type.is_dense()) values = values.cast(ir::element_type(field.type.cell()));
    }
  }

  void flush() {
    intake_.deliver(rows_, std::ssize(rows_.numbers), 0);
    rows_ = {};
    for (const Operation& operation : std::exchange(operations_, {})) {
      if (!operation.row) {
        append_minified(out(), operation.json);
      } else if (as_updates_) {
        out().append(R"({"update":)").append(operation.id);
        write_fields(*operation.row, {});
        out() += '}';
      } else {
        write_document(operation.json, *operation.row);
      }
      out() += '\n';
    }
  }

  void write_document(std::string_view json, std::int64_t row) {
    std::vector<Member> others;
    out() += '{';
    for (const auto& [key, value] : members_.members_of(json)) {
      if (key == "fields") {
        others = members_.members_of(value);
      } else {
        append_member(out(), key, value);
      }
    }
    std::erase_if(others, [&](const Member& other) {
      return other.key == stored_.stamp_field ||
             std::ranges::contains(stored_.fields, other.key, &Field::name);
    });
    write_fields(row, others);
    out() += '}';
  }

  void write_fields(std::int64_t row, std::span<const Member> others) {
    const auto write = [&](const std::string& name, const auto& write_value) {
      append_member(out(), name, as_updates_ ? R"({"assign":)" : "");
      write_value();
      if (as_updates_) out() += '}';
    };
    const auto can_be_written = [&](const Tensor& values) {
      return values.element_type() != ElementType::Ragged || can_be_fed(ragged_cell(values, row));
    };
    // With no stamp, the document is scored the slower way.
    const bool is_whole = std::ranges::all_of(values_, can_be_written);
    append_member(out(), "fields", "{");
    write(stored_.stamp_field, [&] { out() += std::to_string(is_whole ? stored_.stamp : 0); });
    for (const auto& [values, field] : std::views::zip(values_, stored_.fields)) {
      if (can_be_written(values)) write(field.name, [&] { write_tensor(field.type, values, row); });
    }
    for (const auto& [key, value] : others) append_member(out(), key, value);
    out() += '}';
  }

  void write_tensor(const ir::Type& type, const Tensor& values, std::int64_t row) {
    const ElementType cells = ir::element_type(type.cell());
    if (type.is_dense()) {
      const std::size_t size = static_cast<std::size_t>(type.cell_count()) * byte_size(cells);
      return append_hexadecimal(out(), values.bytes().subspan(static_cast<std::size_t>(row) * size, size),
                                byte_size(cells));
    }
    const Tensor& rows = ragged_cell(values, row);
    std::string json;
    app::write_json(type, rows.cast(cells).labelled_as(rows), [&](std::string_view piece) { json += piece; });
    append_minified(out(), json);
  }

  std::string& out() { return result_.lines; }

  const StoredFields& stored_;
  bool as_updates_;
  DataOptions options_;
  Intake intake_;
  simdjson::dom::parser parser_;
  MemberReader members_;
  std::optional<FieldReader> reader_;
  /// The documents of a page of a visit, which are yet to be added.
  std::string_view page_;
  std::vector<Operation> operations_;
  std::int64_t batch_size_ = 0;
  Rows rows_;
  std::vector<Tensor> values_;
  PreparedBatch result_;
};

}  // namespace

std::int64_t StoredFields::documents_in_batch() const {
  constexpr std::int64_t kMostDocuments = 1024;
  std::int64_t cells = 1;
  for (const Field& field : fields) cells += field.type.dense_cell_count();
  for (const RankProfile::Input& input : signature->inputs())
    cells += cell_count(document_shape(input.shape));
  return std::clamp<std::int64_t>(kCellsInBlock / 4 / cells, 1, kMostDocuments);
}

void FeedCounts::add(const FeedCounts& more) {
  prepared += more.prepared;
  updates += more.updates;
  removals += more.removals;
  for (const auto& [type, count] : more.others) others[type] += count;
  if (!never_set) {
    never_set = more.never_set;
  } else if (const auto& also = more.never_set) {
    std::erase_if(*never_set, [&](const std::string& field) { return !also->contains(field); });
  }
}

PreparedBatch prepare_batch(const ObjectBatch& batch, const StoredFields& stored, bool as_updates) {
  Preparer preparer(stored, as_updates);
  preparer.add(batch);
  return std::move(preparer).finish();
}

}  // namespace onnx2expr::io
