#include "io/data/json_objects.hpp"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensor/fail.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::size_t kBytesInBatch = 1 << 20;
constexpr std::size_t kLargestObject = 256 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

bool ObjectReader::refill() {
  bytes_before_buffer_ += static_cast<std::int64_t>(position_);
  buffer_.erase(0, std::exchange(position_, 0));
  const std::size_t kept = buffer_.size();
  if (kept >= kLargestObject)
    fail(ErrorKind::Limit,
         "line {}: the document is longer than the limit of {} MiB; look for a missing bracket", line_,
         kLargestObject >> 20);
  // An object that is longer than the buffer is scanned anew, so the buffer doubles.
  const std::size_t wanted = std::max(kept, kBytesInBatch);
  buffer_.resize_and_overwrite(kept + wanted, [&](char* bytes, std::size_t) {
    return kept + static_cast<std::size_t>(
                      stream_->read(bytes + kept, static_cast<std::streamsize>(wanted)).gcount());
  });
  if (stream_->bad()) fail(ErrorKind::Io, "cannot read it");
  return buffer_.size() > kept;
}

bool ObjectReader::skip_to_object() {
  for (; position_ < buffer_.size(); ++position_) {
    const char letter = buffer_[position_];
    if (letter == '{') return true;
    line_ += letter == '\n' ? 1 : 0;
    open_arrays_ += static_cast<int>(letter == '[') - static_cast<int>(letter == ']');
    if (open_arrays_ >= 0 &&
        (std::string_view(" \t\r\n,[]").contains(letter) || kByteOrderMark.contains(letter)))
      continue;
    const std::string_view found = std::string_view(buffer_).substr(position_, 40);
    if (found.contains('\0')) fail(ErrorKind::BadData, "the text is not UTF-8; save the file as UTF-8");
    fail(ErrorKind::BadData, "line {}: expected a Vespa feed in JSON, but found {:?}", line_,
         found.substr(0, found.find('\n')));
  }
  return false;
}

std::size_t ObjectReader::end_of_object() {
  int depth = 0;
  bool is_in_string = false;
  std::int64_t lines = 0;
  for (std::size_t at = position_; at < buffer_.size(); ++at) {
    at += std::strcspn(buffer_.c_str() + at, is_in_string ? "\"\\\n" : "\"{}\n");
    const char letter = buffer_[at];
    if (letter == '\n' && is_in_string)
      fail(ErrorKind::BadData, "line {}: this is not valid JSON; a string has no closing quote",
           line_ + lines);
    lines += letter == '\n' ? 1 : 0;
    at += letter == '\\' ? 1 : 0;
    is_in_string ^= letter == '"';
    depth += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
    if (depth > 0) continue;
    line_ += lines;
    return at + 1;
  }
  return 0;
}

ObjectBatch ObjectReader::next(std::int64_t most) {
  ObjectBatch batch;
  std::size_t first = 0;
  while (std::ssize(batch.objects) < most) {
    const bool has_start = skip_to_object();
    const std::int64_t line = line_;
    if (const std::size_t end = has_start ? end_of_object() : 0; end > 0) {
      if (batch.objects.empty()) first = position_;
      batch.objects.push_back({position_ - first, end - position_, line});
      position_ = end;
    } else if (!batch.objects.empty()) {
      break;
    } else if (!refill()) {
      if (has_start || open_arrays_ > 0)
        fail(ErrorKind::BadData, "line {}: the {} has no closing bracket; is the file cut short?", line,
             has_start ? "document" : "array");
      return batch;
    }
  }
  batch.text.reserve(position_ - first + simdjson::SIMDJSON_PADDING);
  batch.text.append(buffer_, first, position_ - first);
  return batch;
}

struct MemberReader::Parser : simdjson::ondemand::parser {};

MemberReader::MemberReader() : parser_(std::make_unique<Parser>()) {}
MemberReader::~MemberReader() = default;

std::vector<Member> MemberReader::members_of(std::string_view object) {
  std::vector<Member> members;
  simdjson::ondemand::document document =
      parser_->iterate(object, object.size() + simdjson::SIMDJSON_PADDING);
  for (simdjson::ondemand::field field : document.get_object()) {
    const std::string_view key = field.escaped_key();
    const std::string_view value = field.value().raw_json();
    members.push_back({key, value.substr(0, value.find_last_not_of(" \t\r\n") + 1)});
  }
  return members;
}

void pad(std::string& json) { json.reserve(json.size() + simdjson::SIMDJSON_PADDING); }

void append_minified(std::string& out, std::string_view json) {
  const std::size_t start = out.size();
  out.resize_and_overwrite(start + json.size() + simdjson::SIMDJSON_PADDING, [&](char* bytes, std::size_t) {
    std::size_t size = 0;
    return simdjson::minify(json.data(), json.size(), bytes + start, size) == simdjson::SUCCESS ? start + size
                                                                                                : start;
  });
}

void append_member(std::string& object, std::string_view key, std::string_view value) {
  object.append(object.ends_with('{') ? "\"" : ",\"").append(key).append("\":");
  if (value.contains('\n')) {
    append_minified(object, value);
  } else {
    object += value;
  }
}

}  // namespace onnx2expr::io
