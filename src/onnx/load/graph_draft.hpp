#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/load/model.hpp"

namespace onnx2expr::load {

/// Of a value in an ONNX graph.
using Name = std::string;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> op_types);
/// Subgraphs included.
bool any_node(const Graph& graph, const std::function<bool(const Node&)>& test);

ValueInfo declaration_of(const Name& name, ElementType type, const Shape& shape);

/// `stem`, made longer until no value of the graph is called by it and a number.
std::string unused_stem(const Graph& graph, std::string stem);

/// A graph that is being written, with the values of another in it.
class GraphDraft {
 public:
  /// Standard operators get `opset`. Fresh names are `stem` and a number.
  GraphDraft(std::string stem, int opset) : stem_(std::move(stem)), opset_(opset) {}

  Graph& graph() { return graph_; }
  /// For a subgraph of this one.
  GraphDraft inner() { return {fresh_name() + ".", opset_}; }

  Name fresh_name() { return stem_ + std::to_string(names_++); }
  void add(Node node);
  /// Adds a standard operator with one output.
  Name apply(std::string op_type, std::vector<Name> inputs, decltype(Node::attributes) attributes = {});
  /// Gives the output of the last `apply` this name.
  void name_last(const Name& name) { graph_.nodes.back().outputs = {name}; }
  Name constant(const Tensor& value);
  Name scalar(ElementType type, double value) { return constant(Tensor::from_doubles(type, {}, {value})); }
  Name cast(const Name& value, ElementType type);
  Name reshape(const Name& value, const Shape& shape);

 private:
  Graph graph_;
  std::string stem_;
  int opset_;
  std::int64_t names_ = 0;
};

/// Where a product of bytes has its weights and their zero point.
struct WeightInputs {
  std::size_t weights;
  std::size_t zero_point;
};
/// Empty for any other operator.
std::vector<WeightInputs> byte_weights_of(const Node& node);

/// On some processors ONNX Runtime's sums of uint8 times int8 saturate, and those of two uint8 never do.
/// Adding 128 to int8 weights and to their zero point changes nothing else.
Node with_unsigned_weights(Node product, GraphDraft& draft);

}  // namespace onnx2expr::load
