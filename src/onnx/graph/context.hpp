#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/load/model.hpp"

namespace onnx2expr::graph {

class LazyGraph;

/// What an operator's function sees of its node. The graph adds the node's name to any error that it throws.
class Context {
 public:
  Context(LazyGraph& operations, const load::Node& node) : operations_(operations), node_(node) {}

  const load::Node& node() const { return node_; }
  int opset() const { return node_.opset; }
  Builder& build() const;

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int position) const;
  /// Throws if it is omitted, or is not a tensor.
  Value input(int position) const;
  /// From `first` on; all are tensors.
  Values inputs(int first = 0) const;
  /// A tensor or a sequence; an absent Value if it is omitted, or is an empty optional.
  Value optional_input(int position) const;
  /// Inputs that must be known at compile time. If one is not, the error tells the user what to pin.
  Integers input_integers(int position) const;
  /// The same for a list in which each may also be a variable size.
  Integers input_sizes(int position) const;
  std::int64_t input_integer(int position) const;
  double input_number(int position) const;

  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has_output(int position) const;

  /// Attributes. The loader has filled in the schema's defaults. Without a fallback, a missing one throws.
  bool has(std::string_view name) const { return node_.attributes.contains(name); }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  std::string string(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  /// A string that must be one of the choices. A missing one is the first.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// The same as a member of an enum that has the order of the choices.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    return static_cast<Enum>(position_among(name, choices));
  }
  /// A missing list is empty.
  const Integers& integers(std::string_view name) const;
  const std::vector<float>& floats(std::string_view name) const;
  const std::vector<std::string>& strings(std::string_view name) const;
  Integers integers(std::string_view name, Integers fallback) const;
  const Tensor& tensor(std::string_view name) const;
  const load::Graph& graph(std::string_view name) const;
  /// For a list that was an attribute in early opsets and is an input in later ones.
  std::optional<Integers> integers_or_input(std::string_view name, int position) const;

  /// The outputs of a subgraph, which may use the values around this node.
  Values run(const load::Graph& subgraph, const Values& arguments) const;
  /// The outputs of two subgraphs that take no arguments. An error lists the obstacles in both.
  std::pair<Values, Values> run_both(const load::Graph& first, const load::Graph& second) const;
  /// This node's outputs by libonnx's function body.
  Values expand() const;

 private:
  Value one_cell(int position) const;
  std::size_t position_among(std::string_view name, std::initializer_list<std::string_view> choices) const;
  template <class Held>
  const Held* find(std::string_view name, std::string_view expected, bool required) const;
  template <class Cell>
  const std::vector<Cell>& list(std::string_view name, std::string_view expected) const;

  LazyGraph& operations_;
  const load::Node& node_;
};

}  // namespace onnx2expr::graph
