#include "io/message_json.hpp"

#include <absl/strings/str_replace.h>
#include <google/protobuf/util/json_util.h>

#include "tensor/fail.hpp"

namespace onnx2expr::io {

std::string to_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const absl::Status status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) fail(ErrorKind::Limit, "cannot write JSON: {}", std::string(status.message()));
  // Protocol Buffers escapes `<` and `>` for HTML's sake, which hides every tensor type from a reader and
  // from grep. The first pair steps over an escaped backslash.
  return absl::StrReplaceAll(json, {{R"(\\)", R"(\\)"}, {R"(\u003c)", "<"}, {R"(\u003e)", ">"}});
}

}  // namespace onnx2expr::io
