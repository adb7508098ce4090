#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/load/graph_draft.hpp"
#include "onnx2expr/data.hpp"
#include "tensor/fail.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

using load::is_one_of;
using load::Name;

/// A graph that is being written. It starts with the inputs, outputs and initializers of the subject's model.
class Draft : public load::GraphDraft {
 public:
  explicit Draft(const Subject& subject);

  /// What is known of the tensors in the model's main graph.
  bool is_tensor(const Name& name) const { return known_.contains(name); }
  ElementType type(const Name& name) const { return known_.at(name).type; }
  const Shape& shape(const Name& name) const { return known_.at(name).shape; }
  bool is_real(const Name& name) const { return is_tensor(name) && is_floating(type(name)); }
  bool is_narrow(const Name& name) const { return is_real(name) && type(name) != ElementType::Double; }
  bool varies(const Name& name) const { return is_tensor(name) && known_.at(name).varies; }

  Name number(double value) { return scalar(ElementType::Double, value); }
  Name times(const Name& value, double factor) { return apply("Mul", {value, number(factor)}); }
  Name size_of(const Name& value) { return apply("Abs", {value}); }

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
  std::unordered_map<Name, Name> wide_;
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
