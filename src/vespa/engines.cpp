#include "vespa/engines.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/walk.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::BinaryOp;
using ir::Expr;

/// A condition writes both operands twice, so each level doubles the text.
constexpr int kMostNestedExtremes = 4;

Expr as_condition(BinaryOp extreme, Expr left, Expr right) {
  const BinaryOp is_beaten = extreme == BinaryOp::Max ? BinaryOp::Less : BinaryOp::Greater;
  return ir::if_else(ir::binary(is_beaten, left, right), right, left);
}

}  // namespace

Expr content_node_test(ir::Pool& pool) {
  const ir::Type cell(ir::CellType::Float, {{"k", 1}});
  const Expr pair = ir::concat(ir::fill(pool, cell, NAN), ir::fill(pool, cell, 0), "j");
  const Expr largest = ir::reduce(pair, ir::Aggregator::Max, {"j"});
  return ir::unary(ir::UnaryOp::IsNan, ir::peek(largest, {{"k", pool.number(0)}}));
}

Expr java_tensor_of_one(ir::Pool& pool) {
  const ir::Type cell(ir::CellType::Double, {{"k", 1}});
  return ir::peek(ir::fill(pool, cell, 1), {{"k", pool.number(0)}});
}

Expr with_extremes_as_conditions(Expr value, const NameOf& name_of) {
  struct Respelled {
    Expr node;
    int nested_extremes = 0;
  };
  const auto is_written_out = [&](Expr node) { return node == value || name_of(node).empty(); };
  std::unordered_map<Expr, Respelled> respelled;
  for (const Expr node : ir::postorder({&value, 1}, is_written_out)) {
    if (!node.is_scalar()) return value;
    Respelled result{node};
    if (is_written_out(node)) {
      std::vector<Expr> operands;
      for (const Expr operand : node.operands()) {
        const Respelled& part = respelled.at(operand);
        operands.push_back(part.node);
        result.nested_extremes = std::max(result.nested_extremes, part.nested_extremes);
      }
      const bool is_extreme = is_joined_extreme(node);
      if (is_extreme && ++result.nested_extremes > kMostNestedExtremes) return value;
      result.node = is_extreme ? as_condition(node.binary_op(), operands[0], operands[1])
                               : ir::with_operands(node, operands);
    }
    respelled.emplace(node, result);
  }
  return respelled.at(value).node;
}

}  // namespace onnx2expr::vespa
