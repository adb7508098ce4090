#include "opt/masks/tails.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/facts.hpp"
#include "ir/rounding.hpp"

namespace onnx2expr::opt {
namespace {

/// The smallest that exporters add to a masked score.
constexpr double kVastTerm = 1e4;

Tail known(double number, const Type& type) { return {true, ir::as_cell(number, type.cell())}; }

/// Whether it has one number throughout wherever its input has.
bool keeps_one_number(Expr value) {
  if (value.is(Aggregator::Sum) && value[0].type().cell_count() == value.type().cell_count()) return true;
  return value.is(Kind::Rename) || value.is(Kind::View) || value.is(Kind::CellCast) || is_extreme(value);
}

}  // namespace

Tails::Tails(const RowGraph& graph, std::vector<Padding> paddings) : paddings_(std::move(paddings)) {
  for (const Padding& padding : paddings_) tails_[padding.rows] = {true, padding.number};
  for (const auto& [rows, inputs] : graph) {
    if (!tails_.contains(rows)) tails_.emplace(rows, inputs ? follow(rows, *inputs) : Tail());
  }
}

Tail Tails::follow(const Rows& rows, std::span<const Rows> inputs) {
  const Expr value = rows.value;
  if (value.is(Kind::Map) || value.is(Kind::Join)) return of_lambda(rows);
  if (value.is(Kind::Binary)) return of_pair(rows, value.binary_op());
  if (value.is(Kind::Contraction)) {
    const Tail terms = of_pair(rows, BinaryOp::Mul);
    return terms.number == 0 ? terms : Tail{terms.is_even};
  }
  if (const std::optional<double> number = inputs.size() == 1 ? of(inputs[0]).number : std::nullopt) {
    if (value.is(Kind::Unary)) return known(ir::apply(value.unary_op(), *number), value.type());
    if (keeps_one_number(value) || (value.is(Aggregator::Sum) && number == 0))
      return known(*number, value.type());
  }
  return {std::ranges::all_of(inputs, [&](const Rows& input) { return of(input).is_even; })};
}

Tail Tails::of_operand(const Rows& user, Expr operand) const {
  if (operand.type().has(user.dimension)) return of({operand, user.dimension});
  return operand.is(Kind::Number) ? known(operand.number(), user.value.type()) : Tail{true};
}

Tail Tails::of_lambda(const Rows& rows) {
  const std::vector<Expr> operands = inputs_of(rows.value);
  ir::Pool& pool = rows.value.pool();
  std::vector<Expr> arguments;
  for (const Expr operand : operands) {
    const std::optional<double> number = of_operand(rows, operand).number;
    arguments.push_back(number ? pool.number(*number) : pool.parameter(static_cast<int>(arguments.size())));
  }
  const Expr body = ir::substitute_parameters(rows.value.operands().back(), arguments);
  const std::vector<Expr> steps = ir::postorder({&body, 1});
  bool is_even = true;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!arguments[i].is(Kind::Parameter) || !operands[i].type().has(rows.dimension)) continue;
    const bool is_read = std::ranges::contains(steps, arguments[i]);
    is_even &= !is_read || of_operand(rows, operands[i]).is_even;
    masks_rows_ |= !is_read && operands[i].uses_features();
  }
  return body.is(Kind::Number) ? known(body.number(), rows.value.type()) : Tail{is_even};
}

Tail Tails::of_pair(const Rows& rows, BinaryOp op) {
  const Expr value = rows.value;
  const Tail left = of_operand(rows, value[0]);
  const Tail right = of_operand(rows, value[1]);
  if (left.number && right.number) return known(ir::apply(op, *left.number, *right.number), value.type());
  if (const std::optional<double> number = left.number ? left.number : right.number) {
    const Expr other = value[left.number ? 1 : 0];
    const bool is_zeroed = op == BinaryOp::Mul && number == 0;
    const bool is_drowned = (op == BinaryOp::Add || op == BinaryOp::Sub) && std::fabs(*number) >= kVastTerm;
    masks_rows_ |=
        (is_zeroed || is_drowned) && other.uses_features() && value[left.number ? 0 : 1].uses_features();
    // Zero times an infinity or a NaN is NaN.
    if (is_zeroed && range_of(other).is_finite()) return known(0, value.type());
  }
  return {left.is_even && right.is_even};
}

}  // namespace onnx2expr::opt
