#include "support/meaning.hpp"

#include "ir/definition.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::testing {

using ir::Expr;

std::vector<ir::Forest> forests_in(Expr root) {
  ir::ForestRecognizer recognizer;
  std::vector<ir::Forest> forests;
  for (const Expr node : ir::postorder({&root, 1}, [&](Expr node) { return !recognizer.is_forest(node); })) {
    if (recognizer.is_forest(node)) forests.push_back(recognizer.describe(node));
  }
  return forests;
}

Expr with_meaning(Expr parsed) {
  ir::ForestRecognizer recognizer;
  const auto step = [&](Expr old, Expr node) {
    if (recognizer.is_forest(old)) return ir::sum_of_trees(old.pool(), recognizer.describe(old).trees);
    Expr meant;
    if (node.is(ir::Aggregator::Sum) && node[0].is(ir::BinaryOp::Mul))
      meant = ir::contraction(node[0][0], node[0][1], node.names());
    if (node.is(ir::Kind::Map)) meant = ir::compound(ir::CompoundOp::RoundToEven, node[0]);
    if (node.is(ir::Kind::Join) && (node[0].is(ir::Aggregator::Max) || node[0].is(ir::Aggregator::Min)))
      meant = ir::extreme(node[0][0], node[0].aggregator(), node[0].names());
    return meant && ir::by_definition(meant) == ir::by_definition(node) ? meant : node;
  };
  return ir::rebuild({&parsed, 1}, [&](Expr node) { return !recognizer.is_forest(node); }, step).at(parsed);
}

}  // namespace onnx2expr::testing
