#include <algorithm>
#include <array>

#include "opt/cost.hpp"
#include "opt/forms.hpp"
#include "opt/polynomials.hpp"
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

/// For a lambda, which computes in double: within half a float's last bit, as Vespa's own tanh is.
constexpr std::array kFineTanhNumerator{69.1124517087, 43258.7376738, 5507011.06114, 189659191.206,
                                        1376386816.18};
constexpr std::array kFineTanhDenominator{2209.39893294, 577258.527751, 38140389.1675, 648454779.043,
                                          1376386818.15};
constexpr OddRational kFineTanh{9.1, kFineTanhNumerator, kFineTanhDenominator};

/// exp(-x / 16) for x up to the limit, where a sigmoid has reached 1.
constexpr std::array kSigmoidRoot{-7.77883624e-09, 6.38927929e-07, -4.06943655e-05,
                                  0.00195310544,   -0.0624999888,  1.0};
constexpr double kSigmoidLimit = 15.5;
/// exp(y / 4) for y >= 0.
constexpr std::array kFourthRoot{
    6.09814519e-07, 6.46311137e-06, 0.000167129169, 0.00259907499, 0.0312524419, 0.249999651, 1.0};
/// exp(y / 8) for y >= 0, fitted so that the errors of a softmax's many small terms do not add up.
constexpr std::array kEighthRoot{
    9.13999106e-09, 2.07401659e-07, 1.04258841e-05, 0.000324898624, 0.00781310482, 0.124999836, 1.0};
constexpr std::int64_t kLongestSoftmax = 512;

/// `scale * f(scale * x)` within f's limit. The scale is a power of two, which moves into the coefficients
/// exactly.
Expr rational(Expr x, const OddRational& f, double scale) {
  std::vector<double> numerator(f.numerator.begin(), f.numerator.end());
  std::vector<double> denominator(f.denominator.begin(), f.denominator.end());
  double factor = 1;
  for (std::size_t i = 0; i < denominator.size(); ++i) {
    numerator[i] *= factor;
    factor /= scale * scale;
    denominator[i] *= factor;
  }
  const Expr square = squared(x);
  const Expr top = polynomial(square, numerator) * x;
  return top / horner(square + coefficient_for(x, denominator[0]), square, std::span(denominator).subspan(1));
}

/// Some twenty vectorized passes: the fastest form for many cells.
Expr in_passes(Expr x, const OddRational& f) {
  const Expr above = expr::binary(BinaryOp::Max, x, coefficient_for(x, -f.limit));
  return rational(expr::binary(BinaryOp::Min, above, coefficient_for(x, f.limit)), f, 1);
}

/// One compiled call for each cell: the fastest form for few.
Expr in_lambda(Expr x, const OddRational& f, double scale, double shift) {
  expr::Pool& pool = x.pool();
  const Expr cell = pool.parameter(0);
  const Expr below = expr::if_else(expr::binary(BinaryOp::Less, cell, 0), pool.number(-scale), cell);
  const Expr outside = expr::if_else(expr::binary(BinaryOp::Greater, cell, 0), pool.number(scale), below);
  const Expr is_inside = expr::binary(BinaryOp::Less, expr::unary(UnaryOp::Fabs, cell), f.limit / scale);
  const Expr body = expr::if_else(is_inside, rational(cell, f, scale), outside);
  return expr::map(x, shift == 0 ? body : body + shift);
}

/// Far below 0 the power overflows, which needs no clamp.
Expr sigmoid_by_powers(Expr x) {
  return 1 / (squared(polynomial(expr::binary(BinaryOp::Min, x, kSigmoidLimit), kSigmoidRoot), 4) + 1);
}

Expr elu_by_powers(Expr x) {
  const Expr depth = expr::binary(BinaryOp::Max, x * -1, 0);
  return expr::binary(BinaryOp::Max, x, 0) + ((1 / squared(polynomial(depth, kFourthRoot), 2)) - 1);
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
  const Expr root = polynomial(largest - x, kEighthRoot);
  const Expr approximate = 1 / squared(root, 3);
  return approximate / expr::reduce(approximate, Aggregator::Sum, total.names());
}

std::vector<Expr> hidden_forms(Expr value) {
  const Expr x = value[0];
  if (value.is(UnaryOp::Tanh)) return {in_passes(x, kTanh), in_lambda(x, kTanh, 1, 0)};
  if (value.is(UnaryOp::Sigmoid)) return {sigmoid_by_powers(x), in_lambda(x, kTanh, 0.5, 0.5)};
  if (value.is(UnaryOp::Erf)) return {in_passes(x, kErf), in_lambda(x, kErf, 1, 0)};
  if (value.is(UnaryOp::Elu)) return {elu_by_powers(x)};
  const Expr softmax = value.is(BinaryOp::Div) ? softmax_by_powers(value) : Expr();
  return softmax ? std::vector{softmax} : std::vector<Expr>();
}

}  // namespace

Expr approximate_activations(Expr value, const Site& site) {
  const bool is_candidate = value.is(Kind::Unary) || value.is(BinaryOp::Div);
  if (!is_candidate || !site.may_round() || value.type().cell() != CellType::Float || !value.uses_document())
    return {};
  std::vector<Expr> forms;
  if (site.need() == Need::Absolute) {
    forms = hidden_forms(value);
  } else if (value.is(UnaryOp::Tanh)) {
    forms = {in_lambda(value[0], kFineTanh, 1, 0)};
  }
  if (forms.empty()) return {};
  forms.push_back(value);
  const Expr input = value.is(Kind::Unary) ? value[0] : value[0][0][0];
  return std::ranges::min(forms, {}, [&](Expr form) { return cost_above(form, {&input, 1}); });
}

}  // namespace onnx2expr::opt
