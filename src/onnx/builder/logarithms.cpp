#include "onnx/builder/logarithms.hpp"

#include <numbers>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/scalar.hpp"

namespace onnx2expr::graph {
namespace {

/// Below this, four terms of the series are right to 12 digits. Above it, so is the plain formula in doubles.
constexpr double kNearZero = 0x1p-11;

}  // namespace

Value expm1(const Value& x) {
  return map(x, [](Expr a) {
    return choose(less(abs(a), kNearZero), a + (a * a * (0.5 + (a * (1.0 / 6 + (a / 24))))), exp(a) - 1);
  });
}

Value log1p(const Value& x) {
  return map(x, [](Expr a) {
    return choose(less(abs(a), kNearZero), a - (a * a * (0.5 - (a * (1.0 / 3 - (a / 4))))), log(a + 1));
  });
}

Value log_add_exp(const Value& left, const Value& right) {
  // Equal infinities have no difference.
  return select(equal(left, right), left + std::numbers::ln2,
                maximum(left, right) + log1p(exp(-abs(left - right))));
}

}  // namespace onnx2expr::graph
