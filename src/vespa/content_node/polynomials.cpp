#include "vespa/content_node/polynomials.hpp"

namespace onnx2expr::vespa {
namespace {

Expr horner(Expr sum, Expr variable, std::span<const double> coefficients) {
  for (const double coefficient : coefficients) sum = (sum * variable) + coefficient;
  return sum;
}

}  // namespace

Expr polynomial(Expr variable, std::span<const double> coefficients) {
  return horner(variable.pool().number(coefficients[0]), variable, coefficients.subspan(1));
}

Expr monic(Expr variable, std::span<const double> coefficients) {
  return horner(variable + coefficients[0], variable, coefficients.subspan(1));
}

Expr squared(Expr value, int times) {
  for (; times > 0; --times) value = value.is_scalar() ? value * value : ir::binary(BinaryOp::Pow, value, 2);
  return value;
}

}  // namespace onnx2expr::vespa
