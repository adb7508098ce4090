#include <array>

#include "ir/definition.hpp"
#include "vespa/content_node/polynomials.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {
namespace {

/// Minimax fits of the tail to the power of -1/16, and of -1/8.
constexpr std::array kErfRoot{
    5.81025254e-06, 4.56241415e-05, 4.69922885e-05, 0.00326677248, 0.0211465333, 0.0498664625, 1.0};
constexpr std::array kTanhRoot{9.38720101e-06,  -6.40610908e-05, 0.000335633467,
                               -0.000316020811, 0.00131410035,   0.00830890921,
                               0.0448322855,    0.0997298461,    1.0};

}  // namespace

// Twice a GELU is x + |x| * (1 - tail(|x|)), where the tail dies away by itself. That spares the two clamps
// of an erf or a tanh, which take as long as ten other passes.
Expr approximate_gelu(Expr value, const Site& site) {
  const bool by_tanh = value.is(ir::CompoundOp::GeluByTanh);
  if ((!by_tanh && !value.is(ir::CompoundOp::Gelu)) || !may_approximate(value, site) ||
      site.need() != Need::Hidden)
    return {};
  const Expr x = value[0];
  const Expr size = ir::binary(BinaryOp::Max, x, x * -1);
  const Expr inverse_tail =
      by_tanh ? squared(polynomial(size, kTanhRoot), 3) : squared(polynomial(size, kErfRoot), 4);
  const Expr form = (((1 - (1 / inverse_tail)) * size) + x) * 0.5;
  const auto approximate = [&](Expr /*old*/, Expr step) {
    const Expr faster = step != x && step.is(Kind::Unary) ? approximate_activations(step, site) : Expr();
    return faster ? faster : step;
  };
  const Expr plain = ir::definition(value);
  const Expr by_gate = ir::rebuild({&plain, 1}, [&](Expr step) { return step != x; }, approximate).at(plain);
  return cheapest({by_gate, form}, x, site);
}

}  // namespace onnx2expr::vespa
