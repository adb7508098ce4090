#include "opt/polynomials.hpp"

namespace onnx2expr::opt {
namespace {

Expr horner(Expr sum, Expr variable, std::span<const double> coefficients) {
  for (const double coefficient : coefficients)
    sum = (sum * variable) + coefficient_for(variable, coefficient);
  return sum;
}

}  // namespace

Expr coefficient_for(Expr value, double number) {
  return value.pool().number(value.is_scalar() ? number : static_cast<float>(number));
}

Expr polynomial(Expr variable, std::span<const double> coefficients) {
  return horner(coefficient_for(variable, coefficients[0]), variable, coefficients.subspan(1));
}

Expr monic(Expr variable, std::span<const double> coefficients) {
  return horner(variable + coefficient_for(variable, coefficients[0]), variable, coefficients.subspan(1));
}

Expr squared(Expr value, int times) {
  for (; times > 0; --times) value = value.is_scalar() ? value * value : ir::binary(BinaryOp::Pow, value, 2);
  return value;
}

}  // namespace onnx2expr::opt
