#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// Of a value in an ONNX graph.
using Name = std::string;

bool is_one_of(const load::Node& node, std::initializer_list<std::string_view> op_types);

/// What is known of the main graph's tensors.
class Values {
 public:
  explicit Values(const Subject& subject);

  bool is_tensor(const Name& name) const { return known_.contains(name); }
  ElementType type(const Name& name) const { return known_.at(name).type; }
  const Shape& shape(const Name& name) const { return known_.at(name).shape; }
  bool is_real(const Name& name) const { return is_tensor(name) && is_floating(type(name)); }
  bool is_narrow(const Name& name) const { return is_real(name) && type(name) != ElementType::Double; }
  bool varies(const Name& name) const { return is_tensor(name) && known_.at(name).varies; }

 private:
  struct Known {
    ElementType type = ElementType::Float;
    Shape shape;
    bool varies = false;
  };
  std::unordered_map<Name, Known> known_;
};

/// A graph that is being written. It starts with the inputs, outputs and initializers of the subject's model.
class Draft {
 public:
  explicit Draft(const Subject& subject);

  const Values& values() const { return values_; }
  load::Graph& graph() { return graph_; }

  Name fresh_name();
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
  Values values_;
  load::Graph graph_;
  int opset_;
  std::unordered_map<Name, Name> wide_;
  std::int64_t names_ = 0;
};

}  // namespace onnx2expr::verify
