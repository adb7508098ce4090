#include "opt/needs.hpp"

#include <algorithm>

#include "ir/facts.hpp"
#include "ir/walk.hpp"
#include "opt/learned.hpp"

namespace onnx2expr::opt {
namespace {

using Needs = std::unordered_map<Expr, Need>;

/// Whether a sum of products rounds so that the last bits of its factors are lost in any case. Factors that
/// come with the query or the document may be round numbers, on which a comparison can count.
bool hides_factors(Expr node, Need need) {
  if (!node.is(Kind::Contraction) || !node.is_closed() ||
      moving_names(ir::terms_type(node)) == moving_names(node.type()))
    return false;
  if (node[0].uses_features() && node[1].uses_features()) return need != Need::Exact;
  return node.uses_features() && are_learned(node[node[0].uses_features() ? 1 : 0], node.names());
}

bool is_stepped(Expr node) {
  if (node.is(Kind::Binary)) {
    const BinaryOp op = node.binary_op();
    return gives_truth(op) || op == BinaryOp::Fmod || op == BinaryOp::Bit || op == BinaryOp::Hamming ||
           op == BinaryOp::Ldexp;
  }
  if (node.is(Kind::CellCast)) return node.type().cell() > CellType::Float;
  return node.is(UnaryOp::Floor) || node.is(UnaryOp::Ceil) || node.is(UnaryOp::Not) || node.is(Kind::In) ||
         node.is(Kind::CellOrder) || node.is(Kind::Rounding) || node.is(ir::CompoundOp::RoundToEven) ||
         node.is(Kind::Forest);
}

bool magnifies_small_values(Expr node) {
  if (node.is(BinaryOp::Div)) return node[1].uses_features() || !node[1].is_closed();
  // The logarithm of 1 and more has a smaller relative error than what is added to the 1.
  if (node.is(UnaryOp::Log) && range_of(node[0]).low >= 1) return false;
  if (node.is(BinaryOp::Pow)) return !node[1].is(Kind::Number) || node[1].number() < 1;
  return node.is(UnaryOp::Log) || node.is(UnaryOp::Log10) || node.is(UnaryOp::Sqrt) ||
         node.is(BinaryOp::Atan2) || node.is(Kind::Softmax);
}

void raise(Needs& needs, Expr node, Need need) { needs[node] = std::max(needs[node], need); }

Needs propagate(std::span<const Root> roots);

Need operand_need(Expr node, Need need, std::size_t position) {
  if (node.is(Kind::Map) || node.is(Kind::Join) || node.is(Kind::Merge)) {
    const Root body{node.operands().back(), need};
    return propagate({&body, 1})[node.pool().parameter(static_cast<int>(position))];
  }
  const bool selects = node.is(Kind::If) ? position == 0 : node.is(Kind::Peek) && position > 0;
  if (selects || is_stepped(node)) return Need::Exact;
  if (node.is(UnaryOp::IsNan) || node.is(Aggregator::Count) || hides_factors(node, need)) return Need::Hidden;
  return magnifies_small_values(node) ? std::max(need, Need::Visible) : need;
}

Needs propagate(std::span<const Root> roots) {
  Needs needs;
  std::vector<Expr> values;
  for (const Root& root : roots) {
    raise(needs, root.value, root.need);
    values.push_back(root.value);
  }
  const std::vector<Expr> order = ir::postorder(values);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    const Need need = needs[*node];
    for (std::size_t i = 0; i < node->operands().size(); ++i)
      raise(needs, (*node)[i], operand_need(*node, need, i));
  }
  return needs;
}

}  // namespace

Needs needs_of(const Dataflow& flow) {
  std::vector<Root> others = flow.roots;
  if (std::erase_if(others, [](const Root& root) { return root.is_class_label; }) == 0)
    return propagate(others);
  Needs needs = propagate(others);
  needs.merge(propagate(flow.roots));
  return needs;
}

}  // namespace onnx2expr::opt
