#include <algorithm>
#include <cmath>

#include "ir/forest.hpp"
#include "ir/typical_sizes.hpp"
#include "ir/walk.hpp"
#include "vespa/target.hpp"

// Vespa's Java engine has no vector loops and no views. It makes each cell of each value through a general
// builder, so the cells decide the cost. The figures are nanoseconds; docs/performance.md has their method.
namespace onnx2expr::vespa {
namespace {

/// An operation on tensors, whatever their size.
constexpr double kStep = 350;
/// It finds a feature by its text, which it builds for each use.
constexpr double kRead = 200;
constexpr double kScalarStep = 40;
/// In a lambda's body.
constexpr double kLambdaStep = 25;
constexpr double kPeek = 300;
constexpr double kSplit = 500;
/// It sums a series, in the order of the terms' sizes.
constexpr double kErf = 4400;

// For each cell.
constexpr double kArithmetic = 18;
constexpr double kReducedCell = 2;
constexpr double kMovedCell = 17;
constexpr double kListedCell = 50;

double cells_of(Expr value) { return ir::typical_cells(value); }

/// For each cell. It has a loop of its own for two vectors, and one for a side that is broadcast.
double cost_of_joining(const Type& left, const Type& right) {
  const auto shared = std::ssize(within(left.names(), right));
  if (left.rank() == 0 || right.rank() == 0) return kArithmetic;
  if (!left.is_dense() || !right.is_dense()) return 120;
  if (shared == left.rank() && shared == right.rank()) return shared == 1 ? 4 : 21;
  if (shared == left.rank() || shared == right.rank()) return 6;
  return shared == 0 ? 22 : 43;
}

double cost_of_reads(Expr value) {
  const auto is_named = [](Expr operand) { return operand.is(Kind::Feature) || operand.is(Kind::Constant); };
  return kRead * static_cast<double>(std::ranges::count_if(value.operands(), is_named));
}

double cost_of_function(Expr value, double plain) {
  if (value.is(UnaryOp::Erf)) return kErf;
  return value.is(UnaryOp::Tanh) || value.is(BinaryOp::Pow) ? plain + 15 : plain;
}

/// For each cell, of a lambda or a generate.
double cost_of_body(Expr body) {
  double total = 0;
  for (const Expr node : ir::postorder({&body, 1}, [](Expr node) { return !node.is_closed(); })) {
    if (node.is_closed() || node.operands().empty()) continue;
    total += node.is(Kind::Peek) ? kRead + kPeek : cost_of_function(node, kLambdaStep);
  }
  return total;
}

/// Each split reads its feature: functions.cpp keeps trees from the optimizer that would save that.
double cost_of_forest(const ir::Forest& forest) {
  const auto trees = static_cast<double>(forest.trees.size());
  return kSplit * trees * std::log2(static_cast<double>(forest.leaf_count) / trees);
}

/// It pairs each row of one side with each row of the other.
double cells_of_concat(Expr concat) {
  const auto rows = [&](Expr side) {
    return cells_of(side) / static_cast<double>(side.type().size_of(concat.name()));
  };
  return rows(concat[0]) * rows(concat[1]) * static_cast<double>(concat.type().size_of(concat.name()));
}

Instruction instruction_for(Expr value) {
  const double cells = cells_of(value);
  switch (value.kind()) {
    case Kind::Contraction:
      return {"ReduceJoin", (cost_of_joining(value[0].type(), value[1].type()) + kReducedCell) *
                                cells_of(value[0] * value[1])};
    case Kind::Reduce: return {"Reduce", kReducedCell * cells_of(value[0])};
    case Kind::Rename: return {"Rename", std::ranges::is_sorted(value.names()) ? 0 : kMovedCell * cells};
    case Kind::Concat: return {"Concat", kStep + (kMovedCell * cells_of_concat(value))};
    // It tests each cell of the source against a partial address.
    case Kind::Peek: return {"Slice", value.is_scalar() ? kPeek : kMovedCell * cells_of(value[0])};
    case Kind::View: {
      double each = kRead + kPeek;
      for (const Expr index : value.operands().subspan(1)) each += kScalarStep + cost_of_body(index);
      return {"Generate", each * cells};
    }
    case Kind::Gather:
    case Kind::Lookup: return {"Generate", 2 * (kRead + kPeek) * cells};
    case Kind::Generate: return {"Generate", (kListedCell + cost_of_body(value[0])) * cells};
    case Kind::Literal: return {"DynamicTensor", kListedCell * cells};
    case Kind::Forest: return {"If", cost_of_forest(ir::forest_of(value))};
    case Kind::Map: return {"Map", (kArithmetic + cost_of_body(value[1])) * cells};
    case Kind::Join:
      return {"Join", (cost_of_joining(value[0].type(), value[1].type()) + cost_of_body(value[2])) * cells};
    case Kind::Binary:
      return {"Join", cost_of_function(value, cost_of_joining(value[0].type(), value[1].type())) * cells};
    default: return {value.operands().size() > 1 ? "Join" : "Map", cost_of_function(value, 10) * cells};
  }
}

/// It computes all functions anew for each hit, those of the query too.
class Java final : public Engine {
 public:
  Java() : Engine(1) {}

  Instructions instructions_for(Expr value) const override {
    if (value.operands().empty()) return {};
    const auto [name, nanoseconds] = instruction_for(value);
    return {{name, nanoseconds + cost_of_reads(value) + (value.is_scalar() ? kScalarStep : kStep)}};
  }
  bool compiles_scalars() const override { return false; }
  bool is_container() const override { return true; }
  /// It asks ONNX Runtime for the types of all the inputs twice for each input. One call gives one output.
  double onnx_call_cost(int ports, double input_cells, double output_cells) const override {
    const double inputs = ports - 1;
    return 4000 + (2050 * inputs * inputs) + (1.1 * input_cells) + (0.5 * output_cells);
  }
  double cellwise_cost(const Type& type) const override {
    return kStep + (kArithmetic * static_cast<double>(type.cell_count()));
  }
  std::optional<ScanCosts> scan_costs() const override { return std::nullopt; }
  bool choose_forms(Rewriter& rewriter) const override {
    return rewriter.sweep({{Stage::Legal, "spell_out", spell_out, kTakesMapped}});
  }
};

}  // namespace

std::shared_ptr<const Engine> java() { return std::make_shared<Java>(); }

}  // namespace onnx2expr::vespa
