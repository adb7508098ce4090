#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/program.hpp"
#include "onnx/builder/builder.hpp"
#include "onnx/graph/obstacles.hpp"
#include "onnx/graph/registry.hpp"
#include "onnx/load/model.hpp"

namespace onnx2expr::graph {

/// What a node's output became.
struct Trace {
  std::string node;
  std::string output;
  Expr expression;
};

/// What the graphs of one model share while it is lowered.
struct Workspace {
  Workspace(ir::Program& program, const Registry& registry)
      : program(program), registry(registry), builder(*program.pool) {}

  ir::Program& program;
  const Registry& registry;
  Builder builder;
  Obstacles obstacles;
  std::vector<Trace> traces;
  std::vector<std::string> notes;
  std::int64_t unrolled_nodes = 0;
};

/// The names of the program's inputs that these expressions read.
std::vector<std::string> inputs_behind(std::span<const Expr> expressions, const ir::Program& program);
/// A sentence to append, if pins would fix the value's lengths that depend on the data.
std::string advice_to_pin_lengths(const Value& value, const ir::Program& program);

/// A value, or why there is none.
struct Outcome {
  Value value;
  std::optional<Failure> failure;
};

/// One run of a graph. A node is lowered when one of its outputs is first asked for, and only once.
class LazyGraph {
 public:
  LazyGraph(Workspace& workspace, const load::Graph& graph);
  /// A subgraph of a node in `parent`, or else that node's function body.
  LazyGraph(LazyGraph& parent, const load::Node& owner, const load::Graph& graph, bool is_function_body);

  Workspace& workspace() const { return workspace_; }

  /// Gives an input its value.
  void bind(const std::string& name, Outcome outcome) { outcomes_[name] = std::move(outcome); }
  const Outcome& demand(const std::string& name);
  /// Throws a Failure if there is none.
  Value value(const std::string& name);
  /// The graph's outputs for these inputs, or a Failure that covers them all.
  Values run(const Values& arguments);
  /// Whether it is an input, an initializer or a node's output of this graph.
  bool defines(const std::string& name) const {
    return outcomes_.contains(name) || producers_.contains(name) || graph_.initializers.contains(name);
  }
  /// Null unless the value has been lowered.
  const Value* lowered(const std::string& name) const;

 private:
  const Outcome& demand_leaf(const std::string& name);
  void lower_with_dependencies(const load::Node& root);
  void lower(const load::Node& node);
  Values apply(const Operator& entry, const load::Node& node);
  void record(const load::Node& node, const Values& outputs);
  std::string describe(const load::Node& node) const;
  /// Empty unless the node reads a variable axis, or its length.
  std::string advice_to_pad(const load::Node& node) const;
  /// Empty unless the node reads a selection.
  std::string advice_to_mask(const load::Node& node) const;
  std::string advice_to_pin(const load::Node& node, Expr needed) const;

  Workspace& workspace_;
  const load::Graph& graph_;
  LazyGraph* parent_ = nullptr;
  /// For a function body: the model's own node, which messages name.
  const load::Node* function_call_ = nullptr;
  std::unordered_map<std::string_view, const load::Node*> producers_;
  std::unordered_map<std::string, Outcome> outcomes_;
};

}  // namespace onnx2expr::graph
