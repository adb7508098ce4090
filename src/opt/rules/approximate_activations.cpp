#include <array>

#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"

// The coefficients are minimax fits, highest power first. The tests hold each form to the error budget.
namespace onnx2expr::opt {
namespace {

/// x * P(x^2) / Q(x^2) for x within the limit, where it has reached 1. Q's first coefficient is a 1, left
/// out.
struct OddRational {
  double limit;
  std::span<const double> numerator;
  std::span<const double> denominator;
};

constexpr std::array kTanhNumerator{46.5525758, 12052.397, 528608.082, 4091168.79};
constexpr std::array kTanhDenominator{973.631748, 97345.9052, 1892325.24, 4091169.6};
constexpr OddRational kTanh{8, kTanhNumerator, kTanhDenominator};

constexpr std::array kErfNumerator{16.4176298, 443.029644, 3986.1149, 17780.9897, 72860.583};
constexpr std::array kErfDenominator{111.900466, 1366.56819, 9504.37702, 37281.3109, 64571.0216};
constexpr OddRational kErf{3.7, kErfNumerator, kErfDenominator};

/// exp(y / 8) for y >= 0, fitted so that the errors of a softmax's many small terms do not add up.
constexpr std::array kEighthRoot{
    9.13999106e-09, 2.07401659e-07, 1.04258841e-05, 0.000324898624, 0.00781310482, 0.124999836, 1.0};
constexpr std::int64_t kLongestSoftmax = 512;

Expr as_float(Expr value, double number) { return value.pool().number(static_cast<float>(number)); }

Expr squared(Expr value) { return expr::binary(BinaryOp::Pow, value, 2); }

/// Horner's rule, from a first step that the caller has taken.
Expr horner(Expr sum, Expr variable, std::span<const double> coefficients) {
  for (const double coefficient : coefficients) sum = (sum * variable) + as_float(variable, coefficient);
  return sum;
}

/// `outer * f(inner * x)`. Both scales are powers of two, which move into the coefficients exactly.
Expr rational(Expr x, const OddRational& f, double inner, double outer) {
  std::vector<double> numerator(f.numerator.begin(), f.numerator.end());
  std::vector<double> denominator(f.denominator.begin(), f.denominator.end());
  double scale = 1;
  for (std::size_t i = 0; i < denominator.size(); ++i) {
    scale /= inner * inner;
    denominator[i] *= scale;
    numerator[i] *= scale * inner * outer;
  }
  const Expr above = expr::binary(BinaryOp::Max, x, as_float(x, -f.limit / inner));
  const Expr clamped = expr::binary(BinaryOp::Min, above, as_float(x, f.limit / inner));
  const Expr square = squared(clamped);
  const Expr top = horner(as_float(x, numerator[0]), square, std::span(numerator).subspan(1));
  return top * clamped /
         horner(square + as_float(x, denominator[0]), square, std::span(denominator).subspan(1));
}

/// An input of -inf, or one so low that the power overflows, gives exactly 0.
Expr softmax_by_powers(Expr value) {
  const Expr powers = value[0];
  const Expr total = value[1];
  if (!powers.is(UnaryOp::Exp) || !total.is(Aggregator::Sum) || total[0] != powers ||
      !powers[0].is(BinaryOp::Sub))
    return {};
  const Expr x = powers[0][0];
  const Expr largest = powers[0][1];
  if (!largest.is(Aggregator::Max) || largest[0] != x || largest.names() != total.names() ||
      x.type().cell_count() > kLongestSoftmax * total.type().cell_count()) {
    return {};
  }
  const Expr root = horner(as_float(x, kEighthRoot[0]), largest - x, std::span(kEighthRoot).subspan(1));
  const Expr approximate = 1 / squared(squared(squared(root)));
  return approximate / expr::reduce(approximate, Aggregator::Sum, total.names());
}

Expr approximated(Expr value) {
  if (value.is(UnaryOp::Tanh)) return rational(value[0], kTanh, 1, 1);
  if (value.is(UnaryOp::Sigmoid)) return rational(value[0], kTanh, 0.5, 0.5) + 0.5;
  if (value.is(UnaryOp::Erf)) return rational(value[0], kErf, 1, 1);
  return value.is(BinaryOp::Div) ? softmax_by_powers(value) : Expr();
}

}  // namespace

Expr approximate_activations(Expr value, const Site& site) {
  if (site.need() != Need::Absolute || value.type().cell() != CellType::Float || !value.uses_document())
    return {};
  const Expr form = approximated(value);
  if (!form) return {};
  const Expr input = value.is(Kind::Unary) ? value[0] : value[0][0][0];
  return cost_above(form, {&input, 1}) < cost_above(value, {&input, 1}) ? form : Expr();
}

}  // namespace onnx2expr::opt
