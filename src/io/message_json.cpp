#include "io/message_json.hpp"

#include <google/protobuf/util/json_util.h>

#include "tensor/fail.hpp"

namespace onnx2expr::io {
namespace {

/// Protocol Buffers escapes `<` and `>` for HTML's sake, which hides every tensor type from a reader and from
/// grep.
std::string with_plain_angles(std::string_view json) {
  std::string plain;
  plain.reserve(json.size());
  for (std::size_t escape = json.find('\\'); escape != std::string_view::npos; escape = json.find('\\')) {
    const std::string_view code = json.substr(escape, 6);
    const bool is_angle = code == R"(\u003c)" || code == R"(\u003e)";
    plain += json.substr(0, is_angle ? escape : escape + 2);
    if (is_angle) plain += code.back() == 'c' ? '<' : '>';
    json.remove_prefix(escape + (is_angle ? code.size() : 2));
  }
  plain += json;
  return plain;
}

}  // namespace

std::string to_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const absl::Status status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) fail(ErrorKind::Limit, "cannot write JSON: {}", std::string(status.message()));
  return with_plain_angles(json);
}

}  // namespace onnx2expr::io
