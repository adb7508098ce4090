#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

/// JSON as it is written, for passing it on unchanged.
namespace onnx2expr::io {

struct ObjectBatch {
  struct Object {
    std::size_t begin = 0;
    std::size_t size = 0;
    std::int64_t line = 0;
  };

  /// With room after its end, which the parsers need.
  std::string text;
  std::vector<Object> objects;

  std::string_view text_of(const Object& object) const { return {text.data() + object.begin, object.size}; }
};

/// Cuts a stream into its objects, which stand on lines or in arrays. It checks only their brackets.
class ObjectReader {
 public:
  explicit ObjectReader(std::istream& stream) : stream_(&stream) {}

  /// Up to `most`, of about a megabyte; none at the end.
  ObjectBatch next(std::int64_t most);
  std::int64_t bytes_read() const { return bytes_before_buffer_ + static_cast<std::int64_t>(position_); }

 private:
  bool refill();
  /// Moves to the next object; false if the buffer has none.
  bool skip_to_object();
  /// Where the object at `position_` ends; 0 if that is past the buffer.
  std::size_t end_of_object();

  std::istream* stream_;
  std::string buffer_;
  std::size_t position_ = 0;
  std::int64_t bytes_before_buffer_ = 0;
  std::int64_t line_ = 1;
  int open_arrays_ = 0;
};

struct Member {
  /// Without its quotes.
  std::string_view key;
  std::string_view value;
};

class MemberReader {
 public:
  MemberReader();
  ~MemberReader();

  /// The object is valid JSON, and has room after its end.
  std::vector<Member> members_of(std::string_view object);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

/// Leaves the room after the text that the parsers need.
void pad(std::string& json);
/// Valid JSON without the spaces and line ends between its tokens.
void append_minified(std::string& out, std::string_view json);
/// After a comma, unless it is the object's first.
void append_member(std::string& object, std::string_view key, std::string_view value);

}  // namespace onnx2expr::io
