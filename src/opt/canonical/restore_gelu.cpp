#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "opt/learned.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// Lowest power first.
using Cubic = std::array<double, 4>;

/// A GELU is x * (1 + f(g(x))) / 2.
struct Gelu {
  ir::CompoundOp op;
  UnaryOp f;
  Cubic g;
};

constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr std::array kGelus{
    Gelu{ir::CompoundOp::Gelu, UnaryOp::Erf, {0, 1 / std::numbers::sqrt2, 0, 0}},
    Gelu{ir::CompoundOp::GeluByTanh, UnaryOp::Tanh, {0, kTanhSlope, 0, 0.044715 * kTanhSlope}}};

/// Exporters write the same constants with different roundings, a few float steps apart.
constexpr double kSameCoefficient = 2e-7;
constexpr int kDeepestFormula = 6;

std::optional<Cubic> times(const Cubic& left, const Cubic& right) {
  Cubic product{};
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (std::size_t j = 0; j < right.size(); ++j) {
      if (left[i] == 0 || right[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += left[i] * right[j];
    }
  }
  return product;
}

std::optional<Cubic> as_cubic_of(Expr x, Expr value, int depth) {
  if (value == x) return Cubic{0, 1};
  if (value.is(Kind::Number)) return Cubic{value.number()};
  if (!value.is(Kind::Binary) || depth == 0) return std::nullopt;
  if (value.is(BinaryOp::Pow) && value[0] == x && value[1].is_number(3)) return Cubic{0, 0, 0, 1};
  auto left = as_cubic_of(x, value[0], depth - 1);
  const auto right = left ? as_cubic_of(x, value[1], depth - 1) : std::nullopt;
  if (!right) return std::nullopt;
  if (value.is(BinaryOp::Mul)) return times(*left, *right);
  if (value.is(BinaryOp::Div) && value[1].is(Kind::Number)) return times(*left, {1 / value[1].number()});
  if (!value.is(BinaryOp::Add)) return std::nullopt;
  std::ranges::transform(*left, *right, left->begin(), std::plus());
  return left;
}

/// Moves a factor that is a number into `scale`.
Expr unscaled(Expr value, double& scale) {
  if (!value.is(BinaryOp::Mul) || !value[1].is(Kind::Number) || !is_moderate(value[1])) return value;
  scale *= value[1].number();
  return value[0];
}

Expr gelu_of(Expr scaled_x, Expr scaled_gate, const Site& site) {
  double scale = 1;
  const Expr x = unscaled(scaled_x, scale);
  const Expr gate = unscaled(scaled_gate, scale);
  if (!gate.is(BinaryOp::Add) || !gate[1].is_number(1) || gate.type() != x.type()) return {};
  const Expr activation = gate[0];
  if (!activation.is(Kind::Unary) || !site.is_private(activation)) return {};
  const auto g = as_cubic_of(x, activation[0], kDeepestFormula);
  const auto gelu = std::ranges::find_if(kGelus, [&](const Gelu& known) {
    return g && activation.is(known.f) && std::ranges::equal(*g, known.g, [](double found, double wanted) {
             return std::fabs(found - wanted) <= kSameCoefficient * wanted;
           });
  });
  return gelu == kGelus.end() ? Expr() : ir::compound(gelu->op, x) * (2 * scale);
}

}  // namespace

Expr restore_gelu(Expr value, const Site& site) {
  if (!value.is(BinaryOp::Mul) || site.need() != Need::Hidden || value.type().cell() != CellType::Float)
    return {};
  const Expr form = gelu_of(value[0], value[1], site);
  return form ? form : gelu_of(value[1], value[0], site);
}

}  // namespace onnx2expr::opt
