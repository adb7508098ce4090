#include <optional>

#include "ir/facts.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

/// A larger first operand never gives a smaller result, and only a NaN gives NaN.
bool is_rising(Expr step) {
  if (step.is(UnaryOp::Relu) || step.is(UnaryOp::Tanh) || step.is(UnaryOp::Sigmoid)) return true;
  const bool shifts_or_clamps = is_sum(step) || step.is(BinaryOp::Max) || step.is(BinaryOp::Min);
  return shifts_or_clamps && step[0].type() == step.type() && !step[1].uses_features() &&
         range_of(step[1]).is_finite();
}

}  // namespace

// max(relu(x + b)) over a window is relu(max(x) + b), to the last bit.
Expr pool_first(Expr value, const Site& site) {
  if (!value.is(Kind::Extreme) || !site.is_private(value[0])) return {};
  const Expr windows = value[0];
  std::optional<View> view = as_view(windows);
  const Expr top = view ? view->source : windows;
  const auto in_windows = [&](Expr operand) { return view ? part_of_view(*view, operand) : operand; };

  std::vector<Expr> steps;
  for (Expr step = top; is_rising(step) && (step == windows || site.is_private(step)); step = step[0]) {
    if (step.is(Kind::Binary) && !within(value.names(), in_windows(step[1]).type()).empty()) break;
    steps.push_back(step);
  }
  if (steps.empty()) return {};
  const Expr cells = steps.back()[0];
  if (view) view->source = cells;
  Expr result = ir::extreme(view ? as_node(*view) : cells, value.aggregator(), value.names());
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    result = step->is(Kind::Binary) ? ir::binary(step->binary_op(), result, in_windows((*step)[1]))
                                    : ir::unary(step->unary_op(), result);
  }
  return result.type() == value.type() ? result : Expr();
}

}  // namespace onnx2expr::opt
