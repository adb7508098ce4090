#pragma once

#include <simdjson.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace onnx2expr::io {

using Json = simdjson::dom::element;

std::optional<Json> member(Json object, std::string_view key);
[[noreturn]] void refuse_json(std::string_view expected, Json found);

/// Throws with advice if the text did not parse.
Json checked(simdjson::simdjson_result<Json> parsed);
/// A file of one value, which lasts as long as the parser.
Json parse_file(simdjson::dom::parser& parser, const std::string& path);

/// Hands over the value on each line, or else the file's one value with the line 0. `has_lines` says that the
/// name promises JSON Lines.
void for_each_value(const std::string& path, bool has_lines,
                    const std::function<void(Json value, std::int64_t line, std::int64_t bytes_read)>& take);

}  // namespace onnx2expr::io
