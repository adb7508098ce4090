#pragma once

#include <string>

namespace google::protobuf {
class Message;
}

namespace onnx2expr::emit {

/// ONNX lets a name be any bytes, and JSON does not.
std::string as_utf8(std::string name);

/// Indented, with the field names of the schema.
std::string to_json(const google::protobuf::Message& message);

}  // namespace onnx2expr::emit
