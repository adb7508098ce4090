#include "io/data/records.hpp"

#include <algorithm>

#include "tensor/fail.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kChunkBytes = 4 << 20;
constexpr std::size_t kLongestRecord = 64 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  std::size_t quote = text.find('"', opening + 1);
  while (quote != kNone && text.substr(quote + 1).starts_with('"')) quote = text.find('"', quote + 2);
  return quote;
}

/// Elsewhere in a field, as in `5" disk`, a quote is a character like any other.
bool opens_field(std::string_view record, std::size_t quote) {
  const std::size_t before = record.substr(0, quote).find_last_not_of(' ');
  return before == kNone || std::string_view(",;\t|").contains(record[before]);
}

}  // namespace

std::string Field::text() const {
  std::string text;
  for (std::size_t position = 0; position < raw.size(); ++position) {
    text += raw[position];
    if (is_quoted && raw[position] == '"') ++position;
  }
  return text;
}

void split_fields(std::string_view record, char delimiter, std::vector<Field>& fields) {
  fields.clear();
  const bool has_quotes = record.contains('"');
  for (std::size_t start = 0; start <= record.size();) {
    std::size_t end = std::min(record.find(delimiter, start), record.size());
    Field field{record.substr(start, end - start)};
    const std::size_t opening = has_quotes ? record.find_first_not_of(' ', start) : kNone;
    const std::size_t closing =
        opening != kNone && record[opening] == '"' ? closing_quote(record, opening) : kNone;
    if (closing != kNone) {
      const std::size_t after = std::min(record.find_first_not_of(' ', closing + 1), record.size());
      if (after == record.size() || record[after] == delimiter) {
        field = {record.substr(opening + 1, closing - opening - 1), true};
        end = after;
      }
    }
    fields.push_back(field);
    start = end + 1;
  }
}

RecordReader::RecordReader(std::istream& stream) : stream_(&stream) {
  refill();
  if (buffer_.contains('\0')) {
    fail(ErrorKind::BadData,
         "expected UTF-8 text, but found UTF-16 or binary data; save it as CSV in UTF-8, or as .npy, .npz or "
         ".jsonl");
  }
  if (buffer_.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
  if (!buffer_.contains('\n') && buffer_.contains('\r')) line_end_ = '\r';
}

void RecordReader::refill() {
  bytes_before_buffer_ += static_cast<std::int64_t>(position_);
  buffer_.erase(0, position_);
  position_ = 0;
  const std::size_t kept = buffer_.size();
  if (kept > kLongestRecord) {
    fail(ErrorKind::Limit,
         "line {}: the row is longer than the limit of {} MiB; look for a quote that is not closed", line_,
         kLongestRecord >> 20);
  }
  buffer_.resize_and_overwrite(kept + kChunkBytes, [&](char* bytes, std::size_t) {
    stream_->read(bytes + kept, kChunkBytes);
    return kept + static_cast<std::size_t>(stream_->gcount());
  });
  if (stream_->bad()) fail(ErrorKind::Io, "cannot read beyond line {}", line_);
}

/// The position of the line end that closes the next record, if the buffer holds it.
std::size_t RecordReader::record_end() const {
  const std::string_view rest = std::string_view(buffer_).substr(position_);
  std::size_t end = rest.find(line_end_);
  for (std::size_t quote = rest.substr(0, end).find('"'); quote != kNone;) {
    if (opens_field(rest, quote)) {
      quote = closing_quote(rest, quote);
      if (quote == kNone && stream_->eof())
        fail(ErrorKind::BadData, "line {}: a quote is never closed", line_);
      if (quote == kNone) return kNone;
      if (quote > end) end = rest.find(line_end_, quote);
    }
    quote = rest.substr(0, end).find('"', quote + 1);
  }
  if (end == kNone) return stream_->eof() && !rest.empty() ? buffer_.size() : kNone;
  return position_ + end;
}

Record RecordReader::take(std::size_t end) {
  Record record{std::string_view(buffer_).substr(position_, end - position_), line_};
  if (record.text.ends_with('\r')) record.text.remove_suffix(1);
  line_ += 1 + (record.text.contains('"') ? std::ranges::count(record.text, line_end_) : 0);
  position_ = std::min(end + 1, buffer_.size());
  return record;
}

std::vector<Record> RecordReader::next(std::int64_t most) {
  std::vector<Record> records;
  while (std::ssize(records) < most) {
    const std::size_t end = record_end();
    if (end != kNone) {
      records.push_back(take(end));
    } else if (records.empty() && !stream_->eof()) {
      refill();
    } else {
      break;
    }
  }
  return records;
}

void RecordReader::resume_at(const Record& record) {
  position_ = static_cast<std::size_t>(record.text.data() - buffer_.data());
  line_ = record.line;
}

}  // namespace onnx2expr::io
