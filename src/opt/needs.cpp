#include "opt/needs.hpp"

#include <algorithm>

#include "expr/rounding.hpp"
#include "expr/walk.hpp"
#include "opt/forms.hpp"

namespace onnx2expr::opt {
namespace {

using Needs = std::unordered_map<Expr, Need>;

constexpr std::size_t kMostStateSteps = 128;

bool has_both_signs(Expr weights) {
  // Views and renames only rearrange the cells of what they read.
  while (weights.is(Kind::Rename) || weights.is(Aggregator::Sum) || weights.is(Kind::Peek) ||
         (weights.is(Kind::Generate) && weights[0].is(Kind::Peek))) {
    weights = weights[0];
  }
  if (!weights.is(Kind::Constant) || weights.type().cell() != CellType::Float) return false;
  const auto cells = weights.value().cells<float>();
  return std::ranges::any_of(cells, [](float cell) { return cell < 0; }) &&
         std::ranges::any_of(cells, [](float cell) { return cell > 0; });
}

/// Such a sum cancels, in an order that no engine promises, so it has no relative accuracy to keep.
bool is_signed_sum(Expr node) {
  const auto linear = as_linear(node);
  if (!linear || linear->weights.uses_features() || !has_both_signs(linear->weights)) return false;
  return node[0].type().cell_count() > node.type().cell_count();
}

/// The operands that give the value both signs if they have them.
std::span<const Expr> sign_givers(Expr value) {
  const std::span<const Expr> operands = value.operands();
  if (value.is(Kind::If)) return operands.subspan(1, 1);
  if (value.is(BinaryOp::Mul)) return operands.first(value[0] == value[1] ? 0 : 2);
  if (value.is(BinaryOp::Add))
    return operands.first(std::ranges::all_of(operands, &Expr::uses_features) ? 2 : 0);
  const bool passes_cells_on = value.is(Kind::Rename) || value.is(Kind::Generate) || value.is(Kind::Peek) ||
                               value.is(Kind::Concat) || value.is(Kind::Reduce) || plain_extreme(value) ||
                               (value.is(BinaryOp::Div) && value[1].is(Kind::Number));
  return operands.first(passes_cells_on ? 1 : 0);
}

/// Whether a hidden state, such as a recurrent layer's, takes both signs: it has a tanh among its terms.
bool has_tanh_factor(Expr state) {
  std::vector<Expr> nearest_first{state};
  for (std::size_t next = 0; next < std::min(nearest_first.size(), kMostStateSteps); ++next) {
    if (nearest_first[next].is(UnaryOp::Tanh)) return true;
    nearest_first.append_range(sign_givers(nearest_first[next]));
  }
  return false;
}

/// The dot product of such a state with the query cancels too.
bool is_signed_similarity(Expr node) {
  const auto linear = as_linear(node);
  return linear && node[0].type().cell_count() > node.type().cell_count() &&
         linear->weights.uses_features() && has_tanh_factor(linear->input);
}

bool is_stepped(Expr node) {
  if (node.is(Kind::Binary)) {
    const BinaryOp op = node.binary_op();
    return gives_truth(op) || op == BinaryOp::Fmod || op == BinaryOp::Bit || op == BinaryOp::Hamming ||
           op == BinaryOp::Ldexp;
  }
  if (node.is(Kind::CellCast)) return node.type().cell() > CellType::Float;
  return node.is(UnaryOp::Floor) || node.is(UnaryOp::Ceil) || node.is(UnaryOp::Not) || node.is(Kind::In) ||
         node.is(Kind::CellOrder) || expr::unrounded(node);
}

bool magnifies_small_values(Expr node) {
  if (node.is(BinaryOp::Div)) return node[1].uses_features() || !node[1].is_closed();
  if (node.is(BinaryOp::Pow)) return !node[1].is(Kind::Number) || node[1].number() < 1;
  return node.is(UnaryOp::Log) || node.is(UnaryOp::Log10) || node.is(UnaryOp::Sqrt) ||
         node.is(BinaryOp::Atan2);
}

void raise(Needs& needs, Expr node, Need need) { needs[node] = std::max(needs[node], need); }

Needs propagate(std::span<const Root> roots);

Need operand_need(Expr node, Need need, std::size_t position) {
  if (node.is(Kind::Map) || node.is(Kind::Join)) {
    const Root body{node.operands().back(), need};
    return propagate({&body, 1})[node.pool().parameter(static_cast<int>(position))];
  }
  const bool selects = node.is(Kind::If) ? position == 0 : node.is(Kind::Peek) && position > 0;
  if (selects || is_stepped(node)) return Need::Exact;
  if (is_signed_sum(node) || node.is(UnaryOp::IsNan)) return Need::Absolute;
  if (need == Need::Output && is_signed_similarity(node)) return Need::Absolute;
  return magnifies_small_values(node) ? std::max(need, Need::Relative) : need;
}

Needs propagate(std::span<const Root> roots) {
  Needs needs;
  std::vector<Expr> values;
  for (const Root& root : roots) {
    raise(needs, root.value, root.need);
    values.push_back(root.value);
  }
  const std::vector<Expr> order = expr::postorder(values);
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
