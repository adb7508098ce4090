#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/graph/lower.hpp"

/// Gives some of a model's nodes to Vespa's onnx() feature. docs/onnx.md describes the result.
namespace onnx2expr::partition {

/// Vespa would sort d10 before d2.
inline constexpr std::size_t kMostAxes = 10;

/// For each node of the graph, by position.
using NodeSet = std::vector<bool>;

/// What a cut must know of a lowered model. It refers to the graph and to the lowering.
class Survey {
 public:
  struct Value {
    /// The position of its node; empty for an input or an initializer.
    std::optional<std::size_t> producer;
    ir::When when = ir::When::Compiling;
    /// Empty unless it is known to be a tensor.
    std::optional<ElementType> element_type;
    /// Null unless it was lowered.
    const graph::LoweredValue* lowered = nullptr;
    /// An expression and onnx() can hand it to each other.
    bool is_portable = false;

    const ir::Output& output() const { return lowered->output; }
  };

  struct Node {
    /// What its outputs depend on.
    ir::When when = ir::When::Compiling;
    /// Some output or match feature needs it.
    bool is_live = false;
    /// Ranking runs it, and not only a request for another output.
    bool is_ranked = false;
    /// The values that it reads, less the constants.
    std::vector<const Value*> reads;
    /// Why it cannot be in a part; empty if it can.
    std::string obstacle;
    double nanoseconds = 0;
  };

  Survey(const load::Graph& graph, const graph::Lowered& lowered);

  const load::Graph& graph() const { return graph_; }
  const graph::Lowered& lowered() const { return lowered_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const Value& value(const std::string& name) const { return values_.at(name); }
  /// Null if it is none, or of a type that we cannot hold.
  const Tensor* initializer(const std::string& name) const;
  /// The outputs that ranking computes.
  const std::vector<const Value*>& ranked_values() const { return ranked_values_; }

 private:
  void add_values();
  void add_nodes();
  void mark(const std::vector<const Value*>& roots, bool Node::* flag);

  const load::Graph& graph_;
  const graph::Lowered& lowered_;
  std::unordered_map<std::string, Value> values_;
  std::vector<Node> nodes_;
  std::vector<const Value*> ranked_values_;
};

}  // namespace onnx2expr::partition
