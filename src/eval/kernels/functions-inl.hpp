// The functions that are too long to run in the machine's registers. Each works in place, on a buffer of
// whole vectors. Doubles go through the C library, as in Vespa; floats are within a few units of it.
#if defined(ONNX2EXPR_EVAL_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNX2EXPR_EVAL_FUNCTIONS_INL
#undef ONNX2EXPR_EVAL_FUNCTIONS_INL
#else
#define ONNX2EXPR_EVAL_FUNCTIONS_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "eval/kernels/vectors-inl.hpp"
#include "ir/operators.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnx2expr::eval::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<hn::ScalableTag<float>>;

HWY_INLINE Floats exp_of(Floats x) {
  // Past 89 the result is infinite, and Highway's range ends soon after.
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kFloats, hn::Min(x, hn::Set(kFloats, 89))));
}

HWY_INLINE Floats sigmoid_of(Floats x) {
  const Floats one = hn::Set(kFloats, 1);
  return hn::Div(one, hn::Add(one, exp_of(hn::Neg(x))));
}

HWY_INLINE Floats tanh_of(Floats x) { return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(kFloats, x)); }

HWY_INLINE Floats elu_of(Floats x) {
  const Floats zero = hn::Zero(kFloats);
  const Floats below = hn::Expm1(kFloats, hn::Clamp(x, hn::Set(kFloats, -30), zero));
  // Vespa's exp(x) - 1 is a multiple of 2^-53, which a float shows only for tiny x.
  const Floats tiny = hn::Set(kFloats, -0x1p-30F);
  const Floats coarse = hn::IfThenElse(hn::Gt(x, tiny), hn::Sub(hn::Add(x, tiny), tiny), below);
  return hn::IfThenElse(hn::Lt(x, zero), coarse, x);
}

template <Floats (*kFunction)(Floats)>
HWY_INLINE void apply_to_floats(float* cells, std::size_t count) {
  for (std::size_t at = 0; at < count; at += hn::Lanes(kFloats)) {
    hn::Store(kFunction(hn::Load(kFloats, cells + at)), kFloats, cells + at);
  }
}

/// In doubles, since models take the floor of a logarithm, where the last bit decides.
HWY_INLINE void log_of_floats(float* cells, std::size_t count) {
  constexpr hn::ScalableTag<double> kDoubles;
  constexpr hn::Rebind<float, decltype(kDoubles)> kHalf;
  for (std::size_t at = 0; at < count; at += hn::Lanes(kDoubles)) {
    const auto x = hn::PromoteTo(kDoubles, hn::Load(kHalf, cells + at));
    const auto infinity = hn::Inf(kDoubles);
    // The square root is right for NaN, infinity and negative numbers.
    const auto edge = hn::IfThenElse(hn::Eq(x, hn::Zero(kDoubles)), hn::Neg(infinity), hn::Sqrt(x));
    const auto is_usual = hn::And(hn::Gt(x, hn::Zero(kDoubles)), hn::Lt(x, infinity));
    hn::Store(hn::DemoteTo(kHalf, hn::IfThenElse(is_usual, hn::Log(kDoubles, x), edge)), kHalf, cells + at);
  }
}

template <class T>
HWY_NOINLINE void call_unary(ir::UnaryOp op, T* cells, std::size_t count) {
  if constexpr (std::is_same_v<T, float>) {
    switch (op) {
      case ir::UnaryOp::Exp: return apply_to_floats<exp_of>(cells, count);
      case ir::UnaryOp::Sigmoid: return apply_to_floats<sigmoid_of>(cells, count);
      case ir::UnaryOp::Tanh: return apply_to_floats<tanh_of>(cells, count);
      case ir::UnaryOp::Elu: return apply_to_floats<elu_of>(cells, count);
      case ir::UnaryOp::Log: return log_of_floats(cells, count);
      default: break;
    }
  }
  for (std::size_t at = 0; at < count; ++at) cells[at] = static_cast<T>(ir::apply(op, cells[at]));
}

/// Does the leading vectors that hold only whole numbers, as index arithmetic has. Returns how many cells.
template <class T>
HWY_INLINE std::size_t fmod_of_integers(T* cells, const T* divisors, std::size_t count) {
  constexpr hn::ScalableTag<T> kTag;
  const auto is_exact = [&](auto x) HWY_ATTR {
    return hn::And(hn::Eq(hn::Trunc(x), x), hn::Lt(hn::Abs(x), hn::Set(kTag, hwy::MantissaEnd<T>())));
  };
  std::size_t at = 0;
  for (; at + hn::Lanes(kTag) <= count; at += hn::Lanes(kTag)) {
    const auto x = hn::Load(kTag, cells + at);
    const auto divisor = hn::LoadU(kTag, divisors + at);
    const auto is_usual =
        hn::AndNot(hn::Eq(divisor, hn::Zero(kTag)), hn::And(is_exact(x), is_exact(divisor)));
    if (!hn::AllTrue(kTag, is_usual)) break;
    hn::Store(hn::CopySign(hn::Sub(x, hn::Mul(hn::Trunc(hn::Div(x, divisor)), divisor)), x), kTag,
              cells + at);
  }
  return at;
}

template <class T>
HWY_NOINLINE void call_binary(ir::BinaryOp op, T* cells, const T* right, std::size_t count) {
  std::size_t at = op == ir::BinaryOp::Fmod ? fmod_of_integers(cells, right, count) : 0;
  for (; at < count; ++at) cells[at] = static_cast<T>(ir::apply(op, cells[at], right[at]));
}

}  // namespace onnx2expr::eval::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
