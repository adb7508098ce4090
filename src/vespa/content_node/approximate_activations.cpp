#include <algorithm>
#include <array>

#include "ir/facts.hpp"
#include "vespa/content_node/polynomials.hpp"
#include "vespa/content_node/rules.hpp"

// The coefficients are minimax fits, highest power first. Each form has a bounded relative error,
// so that tiny values keep their order, and the tests hold it to the error budget.
namespace onnx2expr::vespa {
namespace {

/// x * P(x^2) / Q(x^2) for x within the limit, where a tanh or an erf first reaches 1. Q's first coefficient
/// is a 1, left out.
struct OddRational {
  double limit;
  std::span<const double> numerator;
  std::span<const double> denominator;
};

constexpr std::array kTanhNumerator{46.5525781, 12052.3976, 528608.108, 4091168.99};
constexpr std::array kTanhDenominator{973.631748, 97345.9052, 1892325.24, 4091169.6};
constexpr OddRational kTanh{7.68933344, kTanhNumerator, kTanhDenominator};

constexpr std::array kErfNumerator{16.4176298, 443.029644, 3986.1149, 17780.9897, 72860.583};
constexpr std::array kErfDenominator{111.900466, 1366.56819, 9504.37702, 37281.3109, 64571.0216};
constexpr OddRational kErf{3.58777809, kErfNumerator, kErfDenominator};

/// For a lambda, which computes in double: within half a float's last bit, as Vespa's own tanh is.
constexpr std::array kFineTanhNumerator{69.1124517087, 43258.7376738, 5507011.06114, 189659191.206,
                                        1376386816.18};
constexpr std::array kFineTanhDenominator{2209.39893294, 577258.527751, 38140389.1675, 648454779.043,
                                          1376386818.15};
constexpr OddRational kFineTanh{9.1, kFineTanhNumerator, kFineTanhDenominator};

/// sigmoid(x) - 1/2, for a lambda. Beyond its limit the half would cancel, so the built-in function takes
/// over.
constexpr std::array kMidSigmoidNumerator{0.007813958138132, 14.66626115546, 2902.730174659, 92297.32666677};
constexpr std::array kMidSigmoidDenominator{513.5046420817, 42376.55795018, 369189.5429256};
constexpr OddRational kMidSigmoid{8, kMidSigmoidNumerator, kMidSigmoidDenominator};

/// R in exp(-x) = (1 - y * R(y)^4)^32, with y = x * scale, from a sigmoid's limit until that overflows. The
/// scale makes R's first coefficient a 1, which is left out, and mostly moves into the layer before.
constexpr std::array kSigmoidRoot{-2.27327141, 2.80404433, -2.04791438, 1.74939599};
constexpr double kSigmoidScale = 0.00333654811;
/// R in exp(y) = (1 + y * R(y)^4)^16, for y from 0 until that overflows.
constexpr std::array kExpRoot{1.36200688e-14, 9.37740984e-13, 3.8096975e-10, 2.00337172e-07,
                              3.55896544e-05, 0.00390625362,  0.500000172};
/// R in exp(y) - 1 = y * R(y)^4, for y from 0 until an elu has reached -1.
constexpr std::array kEluRoot{4.31522866e-07, 2.20016923e-06, 4.91905644e-05, 0.00164253802,
                              0.0182197092,   0.125001996,    0.999999939};
/// Here a sigmoid has reached 1.
constexpr double kSigmoidLimit = 18;

Expr rational(Expr x, const OddRational& f) {
  const Expr square = squared(x);
  const Expr top = polynomial(square, f.numerator) * x;
  return top / monic(square, f.denominator);
}

/// Some twenty vectorized passes: the fastest form for many cells.
Expr in_passes(Expr x, const OddRational& f) {
  const Expr above = ir::binary(BinaryOp::Max, x, -f.limit);
  return rational(ir::binary(BinaryOp::Min, above, f.limit), f);
}

/// One compiled call for each cell: the fastest form for few.
Expr in_lambda(Expr x, double limit, Expr inside, Expr outside) {
  const Expr size = ir::unary(UnaryOp::Fabs, x.pool().parameter(0));
  return ir::map(x, ir::if_else(ir::binary(BinaryOp::Less, size, limit), inside, outside));
}

Expr in_lambda(Expr x, const OddRational& f) {
  ir::Pool& pool = x.pool();
  const Expr cell = pool.parameter(0);
  const Expr below = ir::if_else(ir::binary(BinaryOp::Less, cell, 0), pool.number(-1), cell);
  const Expr outside = ir::if_else(ir::binary(BinaryOp::Greater, cell, 0), pool.number(1), below);
  return in_lambda(x, f.limit, rational(cell, f), outside);
}

Expr sigmoid_in_lambda(Expr x) {
  const Expr cell = x.pool().parameter(0);
  return in_lambda(x, kMidSigmoid.limit, rational(cell, kMidSigmoid) + 0.5,
                   ir::unary(UnaryOp::Sigmoid, cell));
}

/// Far below 0 the power overflows, which needs no clamp.
Expr sigmoid_by_powers(Expr x) {
  const Expr y = ir::binary(BinaryOp::Min, x * kSigmoidScale, kSigmoidLimit * kSigmoidScale);
  return 1 / (squared(1 - (squared(monic(y, kSigmoidRoot), 2) * y), 5) + 1);
}

/// With e = exp(depth) - 1, exp(-depth) - 1 is -1 / (1 / e + 1), in which nothing cancels.
Expr elu_by_powers(Expr x) {
  const Expr depth = ir::binary(BinaryOp::Max, x * -1, 0);
  const Expr excess = squared(polynomial(depth, kEluRoot), 2) * depth;
  return ir::binary(BinaryOp::Max, x, 0) - (1 / ((1 / excess) + 1));
}

/// An input of -inf, or one so low that the power overflows, gives exactly 0.
Expr exp_of_negated(Expr depth) {
  return 1 / squared((squared(polynomial(depth, kExpRoot), 2) * depth) + 1, 4);
}

Expr softmax_by_powers(Expr x, const Names& names) {
  const Expr powers = exp_of_negated(ir::reduce(x, Aggregator::Max, names) - x);
  return powers / ir::reduce(powers, Aggregator::Sum, names);
}

std::vector<Expr> hidden_forms(Expr value) {
  const Expr x = value[0];
  if (value.is(UnaryOp::Tanh)) return {in_passes(x, kTanh), in_lambda(x, kFineTanh)};
  if (value.is(UnaryOp::Sigmoid)) return {sigmoid_by_powers(x), sigmoid_in_lambda(x)};
  if (value.is(UnaryOp::Erf)) return {in_passes(x, kErf), in_lambda(x, kErf)};
  if (value.is(UnaryOp::Elu)) return {elu_by_powers(x)};
  if (value.is(UnaryOp::Exp) && range_of(x).high <= 0) return {exp_of_negated(x * -1)};
  return {};
}

}  // namespace

Expr cheapest(const std::vector<Expr>& forms, Expr input, const Site& site) {
  return std::ranges::min(forms, {}, [&](Expr form) { return site.target().cost_above(form, {&input, 1}); });
}

Expr approximate_softmax(Expr value, const Site& site) {
  if (!value.is(Kind::Softmax) || !may_approximate(value, site) || site.need() != Need::Hidden) return {};
  return cheapest({softmax_by_powers(value[0], value.names()), value}, value[0], site);
}

Expr approximate_activations(Expr value, const Site& site) {
  if (!value.is(Kind::Unary) || !may_approximate(value, site)) return {};
  std::vector<Expr> forms;
  if (site.need() == Need::Hidden) {
    forms = hidden_forms(value);
  } else if (value.is(UnaryOp::Tanh)) {
    forms = {in_lambda(value[0], kFineTanh)};
  }
  forms.push_back(value);
  return cheapest(forms, value[0], site);
}

}  // namespace onnx2expr::vespa
