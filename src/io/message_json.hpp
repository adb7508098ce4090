#pragma once

#include <string>

namespace google::protobuf {
class Message;
}

namespace onnx2expr::io {

/// Indented, with the field names of the schema.
std::string to_json(const google::protobuf::Message& message);

}  // namespace onnx2expr::io
