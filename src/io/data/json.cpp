#include "io/data/json.hpp"

#include <array>
#include <new>
#include <utility>

#include "io/data/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::size_t kLongestLine = 256 << 20;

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

}  // namespace

std::optional<Json> member(Json object, std::string_view key) {
  Json value;
  return object[key].get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

void refuse_json(std::string_view expected, Json found) {
  fail(ErrorKind::BadData, "expected {}, but found {:.40}", expected, simdjson::minify(found));
}

Json checked(simdjson::simdjson_result<Json> parsed) {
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

Json parse_file(simdjson::dom::parser& parser, const std::string& path) {
  if (size_of_file(path) > simdjson::SIMDJSON_MAXSIZE_BYTES)
    fail(ErrorKind::Limit,
         "it is one JSON value, and the limit for that is 4 GiB; save a document on each line");
  return checked(parser.load(path));
}

void for_each_value(const std::string& path, bool has_lines,
                    const std::function<void(Json value, std::int64_t line, std::int64_t bytes_read)>& take) {
  std::ifstream file = open_data_file(path);
  simdjson::dom::parser parser;
  std::int64_t bytes_read = 0;
  std::int64_t number = 1;
  bool is_first = true;
  const auto place = [&] { return text("line {}", number); };
  for (std::string line; in_context(place, [&] { return read_line(file, line); }); ++number) {
    bytes_read += std::ssize(line) + 1;
    if (trimmed(line).empty()) continue;
    const auto parsed = parser.parse(line);
    if (std::exchange(is_first, false) && parsed.error() != simdjson::SUCCESS) {
      const bool opens_one_value = trimmed(line).ends_with('[') || trimmed(line).ends_with('{');
      if (opens_one_value || !has_lines) return take(parse_file(parser, path), 0, bytes_read);
    }
    take(in_context(place, [&] { return checked(parsed); }), number, bytes_read);
  }
}

}  // namespace onnx2expr::io
