#include "opt/bounds.hpp"

#include <algorithm>

#include "opt/forms.hpp"

namespace onnx2expr::opt {
namespace {

constexpr int kSteps = 10;
constexpr Bounds kTruth{0, 1, false};

Bounds exactly(double number) {
  return std::isnan(number) ? Bounds{INFINITY, -INFINITY, true} : Bounds{number, number, false};
}

Bounds either(Bounds first, Bounds second) {
  return {std::fmin(first.low, second.low), std::fmax(first.high, second.high),
          first.may_be_nan || second.may_be_nan};
}

Bounds bounds_within(Expr value, int steps);

Bounds of_unary(UnaryOp op, Bounds operand) {
  switch (op) {
    case UnaryOp::Not:
    case UnaryOp::IsNan: return kTruth;
    case UnaryOp::Neg: return {-operand.high, -operand.low, operand.may_be_nan};
    case UnaryOp::Fabs: return {0, operand.magnitude(), operand.may_be_nan};
    case UnaryOp::Exp: return {0, INFINITY, operand.may_be_nan};
    case UnaryOp::Erf:
    case UnaryOp::Relu:
    case UnaryOp::Sigmoid:
    case UnaryOp::Tanh: return {apply(op, operand.low), apply(op, operand.high), operand.may_be_nan};
    default: return {};
  }
}

Bounds of_binary(BinaryOp op, Bounds left, Bounds right) {
  if (gives_truth(op)) return kTruth;
  if ((op == BinaryOp::Max || op == BinaryOp::Min) && !right.may_be_nan) {
    return {apply(op, left.low, right.low), apply(op, left.high, right.high), left.may_be_nan};
  }
  if (op == BinaryOp::Pow && right.low == 2 && right.high == 2) return {0, INFINITY, left.may_be_nan};
  const bool is_polynomial = op == BinaryOp::Add || op == BinaryOp::Sub || op == BinaryOp::Mul;
  // Far below the range of a float, so that nothing overflows.
  if (is_polynomial && left.magnitude() < 1e15 && right.magnitude() < 1e15) {
    const auto [low, high] =
        std::ranges::minmax({apply(op, left.low, right.low), apply(op, left.low, right.high),
                             apply(op, left.high, right.low), apply(op, left.high, right.high)});
    return {low, high, left.may_be_nan || right.may_be_nan};
  }
  const bool keeps_sign =
      op == BinaryOp::Add || op == BinaryOp::Mul || (op == BinaryOp::Div && left.low == 0 && right.low == 0);
  return keeps_sign && left.low >= 0 && right.low >= 0 ? Bounds{0, INFINITY, true} : Bounds{};
}

Bounds bounds_within(Expr value, int steps) {
  if (steps == 0) return {};
  const auto operand = [&](std::size_t position) { return bounds_within(value[position], steps - 1); };
  switch (value.kind()) {
    case Kind::Number: return exactly(value.number());
    case Kind::Constant: {
      Bounds bounds{INFINITY, -INFINITY, false};
      for (const double cell : value.value().to_doubles()) bounds = either(bounds, exactly(cell));
      return bounds;
    }
    case Kind::Unary: return of_unary(value.unary_op(), operand(0));
    case Kind::Binary: return of_binary(value.binary_op(), operand(0), operand(1));
    case Kind::In: return kTruth;
    case Kind::If: return either(operand(1), operand(2));
    case Kind::Concat: return either(operand(0), operand(1));
    // A peek out of range gives 0.
    case Kind::Peek: return either(operand(0), exactly(0));
    case Kind::Rename: return operand(0);
    case Kind::Generate:
      return value.type().cell() <= CellType::Float && value[0].is(Kind::Peek) ? operand(0) : Bounds{};
    case Kind::Reduce:
      return value.is(Aggregator::Sum) && operand(0).low >= 0 ? Bounds{0, INFINITY, true} : Bounds{};
    default: return {};
  }
}

}  // namespace

Bounds bounds_of(Expr value) { return bounds_within(value, kSteps); }

bool is_moderate(Expr constant) {
  const auto is_moderate_cell = [](double cell) {
    return cell == 0 || (std::fabs(cell) > 1e-8 && std::fabs(cell) < 1e8);
  };
  constant = unrenamed(constant);
  if (constant.is(Kind::Number)) return is_moderate_cell(constant.number());
  return constant.is(Kind::Constant) && std::ranges::all_of(constant.value().to_doubles(), is_moderate_cell);
}

}  // namespace onnx2expr::opt
