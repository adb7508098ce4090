#pragma once

#include <onnx/onnx_pb.h>

#include <memory>
#include <set>
#include <string>

#include "onnx/load/model.hpp"

/// Conversions between ONNX's messages and load/model.hpp. Slow to compile: include it sparingly.
namespace onnx2expr::load {

/// Where a message came from.
struct Source {
  /// The file whose folder holds external data; empty if there is none.
  std::string path;
  /// Owns the message, so that tensors can use its bytes in place. Without it, they are copied.
  std::shared_ptr<const void> owner;
  /// If given, it gets the path of each file of external data.
  std::set<std::string>* external_files = nullptr;
};

using Initializer = std::variant<Tensor, UnsupportedTensor>;

/// For example "float8e4m3fn".
std::string data_type_name(std::int64_t data_type);

Initializer read_tensor(const onnx::TensorProto& proto, const Source& source);
Initializer read_tensor(const onnx::SparseTensorProto& proto, const Source& source);
/// The cells that the tensor's `external_data` entries point to, from inside the model's folder only.
Tensor read_external_data(const onnx::TensorProto& proto, ElementType type, const Shape& shape,
                          const std::string& model_path);
Attribute read_attribute(const onnx::AttributeProto& proto, const Source& source);
Graph read_model(const onnx::ModelProto& proto, const Source& source);
/// The function's body as a graph whose inputs and outputs line up with the call's.
Graph read_function(const onnx::FunctionProto& function, const Node& call);

/// For a domain that the model does not import: the newest, as in ONNX Runtime. Empty if it is not known.
std::optional<int> assumed_opset(std::string_view domain);

onnx::TensorProto to_proto(const std::string& name, const Tensor& tensor);
onnx::TypeProto to_proto(const ValueInfo& value);
onnx::NodeProto to_proto(const Node& node);

}  // namespace onnx2expr::load
