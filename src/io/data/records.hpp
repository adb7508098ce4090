#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>
#include <vector>

/// Delimited text as RFC 4180 has it, with any one-byte delimiter.
namespace onnx2expr::io {

struct Record {
  /// Without its line end.
  std::string_view text;
  /// Where it begins, from 1.
  std::int64_t line = 0;
};

struct Field {
  /// For a quoted field: what lies between the quotes, with inner quotes still doubled.
  std::string_view raw;
  bool is_quoted = false;

  std::string text() const;
};

void split_fields(std::string_view record, char delimiter, std::vector<Field>& fields);

/// Cuts a stream into records, a few megabytes at a time.
class RecordReader {
 public:
  explicit RecordReader(std::istream& stream);

  /// Up to `most` records, valid until the next call; none at the end.
  std::vector<Record> next(std::int64_t most);
  /// Makes `next` go on with this record, which is from its last answer.
  void resume_at(const Record& record);
  std::int64_t bytes_read() const { return bytes_before_buffer_ + static_cast<std::int64_t>(position_); }

 private:
  void refill();
  std::size_t record_end() const;
  Record take(std::size_t end);

  std::istream* stream_;
  std::string buffer_;
  std::size_t position_ = 0;
  std::int64_t bytes_before_buffer_ = 0;
  std::int64_t line_ = 1;
  char line_end_ = '\n';
};

}  // namespace onnx2expr::io
