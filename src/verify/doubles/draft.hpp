#pragma once

#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "onnx2expr/data.hpp"
#include "tensor/fail.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// Of a value in an ONNX graph.
using Name = std::string;

bool is_one_of(const load::Node& node, std::initializer_list<std::string_view> op_types);

/// A graph that is being written. It starts with the inputs, outputs and initializers of the subject's model.
class Draft {
 public:
  explicit Draft(const Subject& subject);

  load::Graph& graph() { return graph_; }

  /// What is known of the tensors in the model's main graph.
  bool is_tensor(const Name& name) const { return known_.contains(name); }
  ElementType type(const Name& name) const { return known_.at(name).type; }
  const Shape& shape(const Name& name) const { return known_.at(name).shape; }
  bool is_real(const Name& name) const { return is_tensor(name) && is_floating(type(name)); }
  bool is_narrow(const Name& name) const { return is_real(name) && type(name) != ElementType::Double; }
  bool varies(const Name& name) const { return is_tensor(name) && known_.at(name).varies; }

  Name fresh_name() { return text("onnx2expr: {}", names_++); }
  void add(load::Node node);
  /// Adds a standard operator with one output.
  Name apply(std::string op_type, std::vector<Name> inputs, decltype(load::Node::attributes) attributes = {});
  Name constant(const Tensor& value);
  Name number(double value);
  Name times(const Name& value, double factor) { return apply("Mul", {value, number(factor)}); }
  Name size_of(const Name& value) { return apply("Abs", {value}); }
  Name cast(const Name& value, ElementType type);

  /// One of the model's values in doubles. Its own name holds it in its own type.
  const Name& wide(const Name& value);
  void define(const Name& value, const Name& in_doubles);

 private:
  struct Known {
    ElementType type = ElementType::Float;
    Shape shape;
    bool varies = false;
  };
  std::unordered_map<Name, Known> known_;
  load::Graph graph_;
  /// At least the first with Where and Sign.
  int opset_ = 9;
  std::unordered_map<Name, Name> wide_;
  std::int64_t names_ = 0;
};

/// The nodes whose every bit the model defines. A tree's branch depends on the last bit of the arithmetic
/// that feeds it, and so does a size that is cast from constants. Both must stay in the model's own types.
std::set<const load::Node*> exact_nodes(const load::Graph& graph, const Draft& values);
/// The other nodes that ONNX Runtime can run in doubles. It lists no kernels, and refuses some only when they
/// run. So one node of each kind is tried, on what it gets from these inputs.
std::set<const load::Node*> nodes_with_doubles(const load::Graph& graph, const Draft& values,
                                               const std::set<const load::Node*>& exact,
                                               const NamedTensors& inputs);

/// Makes a run fail if the node gets values for which ONNX defines no result, such as a cast or a total that
/// does not fit its integer type, or a NaN among cells of which the largest is picked.
void check_defined(const load::Node& node, Draft& draft);

}  // namespace onnx2expr::verify
