#pragma once

#include <set>
#include <string>

#include "onnx/load/model.hpp"

namespace onnx2expr::load {

/// External data is read from the file's folder. `external_files` gets the path of each such file.
Model load_file(const std::string& path, std::set<std::string>* external_files = nullptr);
Model load_bytes(std::string bytes);
/// The same for ONNX. For a file of LightGBM or XGBoost, a model that has only its `booster`.
Model load_any_file(const std::string& path, std::set<std::string>* external_files = nullptr);
Model load_any_bytes(std::string bytes);

/// Checks the node against its operator's schema, if ONNX has one, and fills in the defaults.
void apply_schema(Node& node);

/// The TensorProto.DataType number.
int data_type_of(ElementType type);
/// The inverse; empty for a type that we cannot hold.
std::optional<ElementType> find_element_type(std::int64_t data_type);

/// A TensorProto file, such as the `input_0.pb` of an ONNX test-data folder.
Tensor read_tensor_file(const std::string& path);

/// The bytes of a model with this graph. Each domain is imported at the version that its first node has.
std::string serialize(const Graph& graph);
/// The bytes of a TensorProto.
std::string serialize(const std::string& name, const Tensor& tensor);

}  // namespace onnx2expr::load
