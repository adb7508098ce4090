#include "opt/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "ir/forest.hpp"
#include "ir/walk.hpp"
#include "opt/cost.hpp"
#include "opt/forms.hpp"

namespace onnx2expr::opt {
namespace {

/// A branch that the processor cannot predict, as in a tree over varied documents.
constexpr double kBranch = 5;

double mean_depth(const ir::Forest& forest) {
  return std::log2(static_cast<double>(forest.leaf_count) / static_cast<double>(forest.trees.size()));
}

double walking_cost(const ir::Forest& forest) {
  return kBranch * mean_depth(forest) * static_cast<double>(forest.trees.size());
}

double fast_forest_cost(const ir::Forest& forest) {
  return (0.17 * static_cast<double>(forest.leaf_count)) + (2.5 * static_cast<double>(forest.trees.size())) +
         (12 * static_cast<double>(forest.features.size()));
}

class Estimator {
 public:
  Estimator(std::span<const Expr> functions, bool uses_fast_forest) : uses_fast_forest_(uses_fast_forest) {
    for (const Expr& function : functions) positions_.emplace(function, &function - functions.data());
  }

  FunctionEstimate estimate(Expr function, std::size_t position) {
    FunctionEstimate result{.nanoseconds = kFunctionCost};
    const auto is_call = [&](Expr value) {
      return positions_.contains(value) && positions_.at(value) < position;
    };
    if (!is_call(function) && forests_.is_forest(function)) {
      const ir::Forest forest = forests_.describe(function);
      for (const Expr feature : forest.features) {
        if (is_call(feature)) result.calls.push_back(positions_.at(feature));
      }
      result.instructions = {uses_fast_forest_ ? "FastForest" : "LLVM"};
      result.nanoseconds += uses_fast_forest_ ? fast_forest_cost(forest) : walking_cost(forest);
      return result;
    }

    const std::vector<Expr> nodes = ir::postorder({&function, 1}, [&](Expr node) { return !is_call(node); });
    const bool is_compiled = std::ranges::all_of(nodes, &Expr::is_scalar);
    std::unordered_set<Expr> run{function};
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (is_call(*node)) {
        result.calls.push_back(positions_.at(*node));
      } else if (is_compiled) {
        result.nanoseconds += node->operands().empty() ? 0 : kCompiledStepCost;
      } else if (run.contains(*node)) {
        run.insert_range(instruction_inputs(*node));
        const Instruction instruction = instruction_for(*node);
        result.nanoseconds += instruction.nanoseconds;
        if (!instruction.name.empty()) result.instructions.emplace_back(instruction.name);
      }
    }
    std::ranges::reverse(result.instructions);
    if (is_compiled) result.instructions = {"LLVM"};
    return result;
  }

 private:
  std::unordered_map<Expr, std::size_t> positions_;
  ir::ForestRecognizer forests_;
  bool uses_fast_forest_;
};

/// ONNX Runtime's fixed costs: for a call through Vespa's wrapper, and for each node that it runs.
constexpr double kOnnxCall = 2200;
constexpr double kOnnxNode = 330;
/// For each run of the last axis, where one operand is broadcast.
constexpr double kOnnxRun = 20;
/// A product of bytes, as a share of the same in floats.
constexpr double kOnnxBytes = 0.25;

bool holds_bytes(Expr factor) {
  while (factor.is(Kind::Rename) || factor.is(Aggregator::Sum)) factor = factor[0];
  return factor.is(Kind::CellCast) && factor[0].type().cell() == CellType::Int8;
}

double onnx_node_cost(Expr value) {
  const auto cells = static_cast<double>(value.type().cell_count());
  const auto is_broadcast = [&](Expr operand) {
    return operand.type().cell_count() > 1 && operand.type().cell_count() < value.type().cell_count();
  };
  const bool broadcasts = value.is(Kind::Binary) && std::ranges::any_of(value.operands(), is_broadcast);
  const double runs = broadcasts ? cells / static_cast<double>(value.type().dimensions().back().size) : 0;
  return kOnnxNode + (0.25 * cells) + (kOnnxRun * runs);
}

}  // namespace

std::vector<FunctionEstimate> estimate_functions(std::span<const Expr> functions, bool uses_fast_forest) {
  Estimator estimator(functions, uses_fast_forest);
  std::vector<FunctionEstimate> estimates;
  for (const Expr function : functions) estimates.push_back(estimator.estimate(function, estimates.size()));
  return estimates;
}

double estimate_onnx(const ir::Program& plain) {
  std::vector<Expr> roots;
  for (const ir::Output& output : plain.outputs) roots.push_back(output.value);
  double total = kOnnxCall;
  std::unordered_set<Expr> forest_roots;
  std::set<std::vector<std::uint32_t>> walked;
  for (const ir::Forest& forest : ir::find_forests(roots)) {
    // The classes of a random forest share their trees, which it walks once for all.
    std::vector<std::uint32_t> first_splits;
    for (const Expr tree : forest.trees) first_splits.push_back(tree[0].id());
    if (walked.insert(std::move(first_splits)).second) total += 1.3 * walking_cost(forest);
    forest_roots.insert(forest.root);
  }
  // It vectorizes every operator, and does the query's share of the work for each document.
  for (const Expr value : ir::postorder(roots, [&](Expr node) { return !forest_roots.contains(node); })) {
    if (!value.is_closed() || !value.uses_features()) continue;
    if (const auto product = as_product(value)) {
      total +=
          best_product_cost(value) / runs_per_document(value) * (holds_bytes(product->left) ? kOnnxBytes : 1);
    }
    if (plain.origins.contains(value.id())) total += onnx_node_cost(value);
  }
  return total;
}

}  // namespace onnx2expr::opt
