#include "emit/engines.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "expr/walk.hpp"

namespace onnx2expr::emit {
namespace {

using expr::BinaryOp;
using expr::Expr;

/// A condition writes both operands twice, so each level doubles the text.
constexpr int kMostNestedExtremes = 4;

Expr as_condition(BinaryOp extreme, Expr left, Expr right) {
  const BinaryOp is_beaten = extreme == BinaryOp::Max ? BinaryOp::Less : BinaryOp::Greater;
  return expr::if_else(expr::binary(is_beaten, left, right), right, left);
}

}  // namespace

Expr content_node_test(expr::Pool& pool) {
  const expr::Type cell(expr::CellType::Float, {{"k", 1}});
  const Expr pair = expr::concat(expr::fill(pool, cell, NAN), expr::fill(pool, cell, 0), "j");
  const Expr largest = expr::reduce(pair, expr::Aggregator::Max, {"j"});
  return expr::unary(expr::UnaryOp::IsNan, expr::peek(largest, {{"k", pool.number(0)}}));
}

Expr java_tensor_of_one(expr::Pool& pool) {
  const expr::Type cell(expr::CellType::Double, {{"k", 1}});
  return expr::peek(expr::fill(pool, cell, 1), {{"k", pool.number(0)}});
}

Expr with_extremes_as_conditions(Expr value, const expr::NameOf& name_of) {
  struct Respelled {
    Expr node;
    int nested_extremes = 0;
  };
  const auto is_written_out = [&](Expr node) { return node == value || name_of(node).empty(); };
  std::unordered_map<Expr, Respelled> respelled;
  for (const Expr node : expr::postorder({&value, 1}, is_written_out)) {
    if (!node.is_scalar()) return value;
    Respelled result{node};
    if (is_written_out(node)) {
      std::vector<Expr> operands;
      for (const Expr operand : node.operands()) {
        const Respelled& part = respelled.at(operand);
        operands.push_back(part.node);
        result.nested_extremes = std::max(result.nested_extremes, part.nested_extremes);
      }
      const bool is_extreme = expr::is_joined_extreme(node);
      if (is_extreme && ++result.nested_extremes > kMostNestedExtremes) return value;
      result.node = is_extreme ? as_condition(node.binary_op(), operands[0], operands[1])
                               : expr::with_operands(node, operands);
    }
    respelled.emplace(node, result);
  }
  return respelled.at(value).node;
}

}  // namespace onnx2expr::emit
