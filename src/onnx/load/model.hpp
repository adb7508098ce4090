#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::trainers {
struct Booster;
}

/// A checked ONNX model, free of protobuf types.
namespace onnx2expr::load {

struct Graph;

/// A tensor in a type that we cannot hold, such as float8 or complex. Only using it is an error.
struct UnsupportedTensor {
  std::string type_name;
};

using Attribute =
    std::variant<std::int64_t, float, std::string, Tensor, std::vector<std::int64_t>, std::vector<float>,
                 std::vector<std::string>, std::shared_ptr<const Graph>, UnsupportedTensor>;

struct Node {
  /// Never empty, and distinct within the model.
  std::string name;
  /// "" for ai.onnx.
  std::string domain;
  std::string op_type;
  /// The version of `domain` that the model imports.
  int opset = 0;
  /// "" marks an omitted optional input or output.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// With the defaults of the operator's schema at this opset filled in.
  std::map<std::string, Attribute, std::less<>> attributes;
  /// The PyTorch module that it came from, such as "encoder.layer.0.query", if the file tells.
  std::string module_path;

  /// Zero or empty if the node has no such attribute of this type.
  template <class Held>
  Held attribute(std::string_view attribute_name) const {
    const auto found = attributes.find(attribute_name);
    const Held* held = found == attributes.end() ? nullptr : std::get_if<Held>(&found->second);
    return held == nullptr ? Held() : *held;
  }
  std::vector<const Graph*> subgraphs() const;
  /// The inputs that it has, and the values that its subgraphs take from around it.
  std::vector<std::string> reads() const;
};

/// A size, a symbol, or neither.
struct DeclaredSize {
  std::optional<std::int64_t> size;
  std::string symbol;
};

struct ValueInfo {
  std::string name;
  /// Empty if the value is not a tensor of a type that we can hold; `type_name` then says what it is.
  std::optional<ElementType> element_type;
  std::string type_name;
  /// Empty if even the rank is not declared.
  std::optional<std::vector<DeclaredSize>> shape;
};

struct Graph {
  /// Less those that have an initializer.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  /// Dense, whatever their encoding in the file.
  std::map<std::string, std::variant<Tensor, UnsupportedTensor>, std::less<>> initializers;
  /// In topological order, with model-local functions inlined. A subgraph may use its parents' values.
  std::vector<Node> nodes;
  /// The initializers that are declared as inputs too. ONNX Runtime does not take them for constants.
  std::vector<std::string> replaceable;
  /// Each value that the graph takes from the graphs around it, with one of its readers, such as "node 'a'".
  std::map<std::string, std::string> captures;
};

struct Model {
  /// The file, or empty for a model given as bytes.
  std::string path;
  /// Only for a model that is not in an ONNX file.
  std::shared_ptr<const std::string> bytes;
  Graph graph;
  /// What a trainer's own file holds. The graph and its bytes are made from that once the options are known.
  std::shared_ptr<const trainers::Booster> booster;
};

/// Puts each node after those whose values it reads, and otherwise keeps their order, and lists the graph's
/// captures. Throws on a cycle, or on a value that is defined twice. Subgraphs must be sorted already.
void sort_nodes(Graph& graph);

/// The element type with this TensorProto.DataType number, as in Cast's `to`; throws if we cannot hold it.
ElementType element_type_numbered(std::int64_t data_type);
/// By ONNX's name for it, such as "float16".
std::optional<ElementType> element_type_named(std::string_view name);

/// Throws unless the operator is defined at the node's opset, with these attributes and input types.
/// An input has no type here if it is omitted, or is no tensor.
void check_signature(const Node& node, const std::vector<std::optional<ElementType>>& input_types);

/// libonnx's definition of the node in simpler operators, if it has one. The body's inputs and outputs
/// line up with the node's. `inputs` has the type and shape of each of the node's inputs.
std::optional<Graph> function_body(const Node& node, const std::vector<ValueInfo>& inputs);

}  // namespace onnx2expr::load
