#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "eval/plan/forests.hpp"
#include "eval/plan/operations.hpp"
#include "ir/expr.hpp"

namespace onnx2expr::eval {

/// Turns expressions into views of a graph, with Vespa's precision at each step. The body of a generate or a
/// lambda is lowered once, for all its cells together. Takes no composite node, only reads the pool, and does
/// not recurse.
class Lowering {
 public:
  Lowering(Graph& graph, Forests& forests, std::vector<ir::Expr> roots)
      : graph_(graph), forests_(forests), roots_(std::move(roots)) {}

  void bind(ir::Expr feature, Value value);
  /// For one of the roots.
  Value lower(ir::Expr root);

  /// The type's dimensions of more than one cell, with row-major strides.
  Axes axes_of(const ir::Type& type);
  /// Cuts the value's precision to that of the cells.
  Value round_to(const Value& value, ir::CellType cell);

 private:
  using ScopeId = std::uint32_t;

  struct Index {
    const std::string* name = nullptr;
    Axis axis;
    std::optional<Value> positions;
  };

  /// What the body of one generate or lambda sees.
  struct Scope {
    ScopeId parent = 0;
    bool prefers_floats = false;
    std::vector<Index> indices;
    std::vector<Value> parameters;
  };

  struct Visit {
    ir::Expr node;
    ScopeId scope = 0;
    /// Of the node's body, once it has been opened.
    ScopeId inner = 0;
  };

  using Result = std::optional<Value>;
  using Values = std::vector<Value>;

  static std::uint64_t key_of(ir::Expr node, ScopeId scope);
  /// The values, or nothing if some must be lowered first. Then the caller is visited again.
  std::optional<Values> need(std::span<const ir::Expr> nodes, ScopeId scope);

  Result visit(Visit& visit);
  Value from_operands(ir::Expr node, Values operands, ScopeId scope);
  Value index(const std::string& name, ScopeId scope);
  Value round_scalar(const Value& value);
  Value select(Values& operands, ElementType type);
  Value membership(const Values& operands, ElementType type);
  Result literal(ir::Expr node, ScopeId scope);
  Result forest(const PlannedForest& forest);
  Result lambda(Visit& visit);
  Result generate(Visit& visit);
  Result reduction(ir::Expr node, ScopeId scope);

  // lower_lists.cpp: expressions that stand side by side. Those of one form are computed together.
  struct Batch;
  Result concat(ir::Expr node, ScopeId scope);
  Result stack(std::span<const ir::Expr> scalars, ScopeId scope, AxisId along);
  Result together(const std::vector<ir::Expr>& nodes, Batch& batch);
  Value side_by_side(const Values& values, const Axis& along);
  std::size_t form_of(ir::Expr node, int depth);

  AxisId axis_named(const std::string& name);
  Axes axes_named(const ir::Type& type, const ir::Names& names);
  bool is_used_once(ir::Expr node);

  Graph& graph_;
  Forests& forests_;
  std::vector<ir::Expr> roots_;
  std::unordered_map<std::uint64_t, Value> values_;
  std::unordered_map<std::string, AxisId> axes_;
  std::unordered_map<ir::Expr, int> use_counts_;
  std::unordered_map<ir::Expr, std::size_t> forms_;
  std::vector<Scope> scopes_{1};
  std::vector<Visit> pending_;
};

}  // namespace onnx2expr::eval
