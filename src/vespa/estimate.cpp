#include "vespa/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <unordered_set>

#include "ir/forest.hpp"
#include "ir/walk.hpp"
#include "ir/zero_test.hpp"
#include "vespa/boundaries/boundaries.hpp"
#include "vespa/content_node/cost.hpp"

namespace onnx2expr::vespa {
namespace {

/// A branch that the processor cannot predict, as in a tree over varied documents.
constexpr double kBranch = 4;

double mean_depth(const ir::Forest& forest) {
  return std::log2(static_cast<double>(forest.leaf_count) / static_cast<double>(forest.trees.size()));
}

double walking_cost(const ir::Forest& forest) {
  return kBranch * mean_depth(forest) * static_cast<double>(forest.trees.size());
}

double fast_forest_cost(const ir::Forest& forest) {
  return (0.1 * static_cast<double>(forest.leaf_count)) + (1.5 * static_cast<double>(forest.trees.size())) +
         (7 * static_cast<double>(forest.features.size()));
}

/// Those of a function's nodes that a document with no padding needs.
std::unordered_set<Expr> without_shortcuts(Expr function, std::span<const Expr> nodes) {
  std::unordered_set<Expr> needed{function};
  for (const Expr node : nodes | std::views::reverse) {
    if (!needed.contains(node)) continue;
    if (node.is(Kind::If) && tested_for_zeros(node[0])) {
      needed.insert({node[0], node[2]});
    } else {
      needed.insert_range(node.operands());
    }
  }
  return needed;
}

class Estimator {
 public:
  Estimator(std::span<const Expr> functions, const Engine& engine, bool uses_fast_forest)
      : engine_(engine), uses_fast_forest_(uses_fast_forest) {
    for (const Expr& function : functions) positions_.emplace(function, &function - functions.data());
  }

  FunctionEstimate estimate(Expr function, std::size_t position) {
    FunctionEstimate result{.nanoseconds = kFunctionCost};
    const auto is_call = [&](Expr value) {
      return positions_.contains(value) && positions_.at(value) < position;
    };
    if (!is_call(function) && function.is(Kind::Forest) && engine_.compiles_scalars()) {
      const bool is_scanned = uses_fast_forest_ && is_fast_forest(function);
      for (const Expr feature : ir::postorder(function.operands(), std::not_fn(is_call))) {
        if (is_call(feature)) result.calls.push_back(positions_.at(feature));
      }
      result.instructions = {is_scanned ? "FastForest" : "LLVM"};
      result.nanoseconds += cost_of_forest(function, is_scanned);
      return result;
    }

    const std::vector<Expr> nodes = ir::postorder({&function, 1}, [&](Expr node) { return !is_call(node); });
    const bool is_compiled = engine_.compiles_scalars() && std::ranges::all_of(nodes, &Expr::is_scalar);
    std::unordered_set<Expr> run{function};
    const std::unordered_set<Expr> when_full = without_shortcuts(function, nodes);
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (is_call(*node)) {
        result.calls.push_back(positions_.at(*node));
        if (!when_full.contains(*node)) result.shortcuts.push_back(positions_.at(*node));
      } else if (is_compiled) {
        result.nanoseconds += node->operands().empty() ? 0 : kCompiledStepCost;
      } else if (run.contains(*node) && engine_.compiles_scalars() && is_squared_distance(*node) &&
                 !is_call((*node)[0]) && !is_call((*node)[0][0])) {
        const Expr difference = (*node)[0][0];
        run.insert_range(difference.operands());
        result.nanoseconds += squared_distance_cost(difference[0].type());
        result.instructions.emplace_back("L2Distance");
      } else if (run.contains(*node)) {
        run.insert_range(inputs_of(*node));
        for (const auto& [name, nanoseconds] : engine_.instructions_for(*node) | std::views::reverse) {
          if (when_full.contains(*node)) result.nanoseconds += nanoseconds;
          result.instructions.emplace_back(name);
        }
      }
    }
    std::ranges::reverse(result.instructions);
    if (is_compiled) result.instructions = {"LLVM"};
    return result;
  }

 private:
  std::unordered_map<Expr, std::size_t> positions_;
  const Engine& engine_;
  bool uses_fast_forest_;
};

bool is_view(Expr value) {
  if (!value.is(Kind::Generate) || !value[0].is(Kind::Peek) || value[0].is_closed()) return false;
  const Expr source = value[0][0];
  return source.is_closed() && source.type().is_dense() && source.type().cell() == value.type().cell() &&
         std::ranges::all_of(value[0].operands().subspan(1), ir::is_formula);
}

}  // namespace

double cost_of_forest(Expr forest, bool is_scanned) {
  return is_scanned ? fast_forest_cost(ir::forest_of(forest)) : walking_cost(ir::forest_of(forest));
}

std::vector<Expr> as_recognized(std::span<const Expr> functions) {
  const std::unordered_set<Expr> boundaries(functions.begin(), functions.end());
  const auto is_function = [&](Expr node) { return boundaries.contains(node); };
  ir::ForestRecognizer recognizer;
  const auto step = [&](Expr old, Expr node) {
    if (is_function(old) && recognizer.is_forest(node) && std::ranges::none_of(old.operands(), is_function))
      return ir::sum_of_trees(node.pool(), recognizer.describe(node).trees);
    if (!node.is_closed()) return node;
    if (is_view(node)) return ir::view(node.type(), node[0][0], node[0].operands().subspan(1));
    const bool is_product = node.is(Aggregator::Sum) && node[0].is(BinaryOp::Mul);
    return is_product && !is_function(old[0]) ? ir::contraction(node[0][0], node[0][1], node.names()) : node;
  };
  const ir::Images images = ir::rebuild(functions, {}, step);
  std::vector<Expr> recognized;
  for (const Expr function : functions) recognized.push_back(images.at(function));
  return recognized;
}

std::vector<FunctionEstimate> estimate_functions(std::span<const Expr> functions, const Engine& engine,
                                                 bool uses_fast_forest) {
  Estimator estimator(functions, engine, uses_fast_forest);
  std::vector<FunctionEstimate> estimates;
  for (const Expr function : functions) estimates.push_back(estimator.estimate(function, estimates.size()));
  return estimates;
}

}  // namespace onnx2expr::vespa
