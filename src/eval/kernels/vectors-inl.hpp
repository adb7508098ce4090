// Helpers for the files that Highway compiles once for each target.
#if defined(ONNX2EXPR_EVAL_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNX2EXPR_EVAL_VECTORS_INL
#undef ONNX2EXPR_EVAL_VECTORS_INL
#else
#define ONNX2EXPR_EVAL_VECTORS_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnx2expr::eval::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

static_assert(HWY_IDE || (HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR),
              "Highway's emulated vectors lose infinities, so the evaluator needs x86-64 or AArch64");

// As std::max and std::min: the first operand wins a tie, and any comparison with NaN. On x86 that is one
// instruction, with the operands swapped.

template <class V>
HWY_INLINE V first_or_larger(V first, V second) {
  if constexpr (HWY_TARGET <= HWY_SSE2) return hn::Max(second, first);
  return hn::IfThenElse(hn::Lt(first, second), second, first);
}

template <class V>
HWY_INLINE V first_or_smaller(V first, V second) {
  if constexpr (HWY_TARGET <= HWY_SSE2) return hn::Min(second, first);
  return hn::IfThenElse(hn::Lt(second, first), second, first);
}

}  // namespace onnx2expr::eval::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
