#include "eval/kernels/machine.hpp"

#include <type_traits>
#include <utility>

#include "eval/kernels/targets.hpp"
#include "ir/operators.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eval/kernels/machine.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// After foreach_target.h, as it is read once for each target.
#include <hwy/contrib/math/math-inl.h>

#include "eval/kernels/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnx2expr::eval::HWY_NAMESPACE {
namespace {

// The functions that are too long to run in the machine's registers. Each works in place, on a buffer of
// whole vectors. Doubles go through the C library, as in Vespa; floats are within a few units of it.

constexpr hn::ScalableTag<float> kFloats;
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

// The instructions that stay in the registers.

template <Opcode kOpcode, class V>
HWY_INLINE V narrow(V cells) {
  constexpr hn::DFromV<V> kTag;
  constexpr hn::RebindToSigned<decltype(kTag)> kIntegers;
  if constexpr (std::is_same_v<hn::TFromV<V>, double>) {
    return hn::PromoteTo(kTag, narrow<kOpcode>(hn::DemoteTo(hn::Rebind<float, decltype(kTag)>(), cells)));
  } else if constexpr (kOpcode == Opcode::ToBFloat16) {
    return hn::And(cells, hn::BitCast(kTag, hn::Set(kIntegers, -0x10000)));
  } else if constexpr (kOpcode == Opcode::ToInt8) {
    // Vespa converts through a 32-bit integer, and keeps its low byte.
    const V in_range = hn::IfThenElseZero(hn::Lt(hn::Abs(cells), hn::Set(kTag, 0x1p31F)), cells);
    return hn::ConvertTo(kTag,
                         hn::ShiftRight<24>(hn::ShiftLeft<24>(hn::ConvertInRangeTo(kIntegers, in_range))));
  } else {
    return cells;
  }
}

template <Opcode kOpcode, class V>
HWY_INLINE V combine(V left, V right) {
  constexpr hn::DFromV<V> kTag;
  const auto truth = [&](auto mask) HWY_ATTR { return hn::IfThenElseZero(mask, hn::Set(kTag, 1)); };
  const V zero = hn::Zero(kTag);
  using enum Opcode;
  if constexpr (kOpcode == Load) return right;
  if constexpr (kOpcode == Add) return hn::Add(left, right);
  if constexpr (kOpcode == Sub) return hn::Sub(left, right);
  if constexpr (kOpcode == SubFrom) return hn::Sub(right, left);
  if constexpr (kOpcode == Mul) return hn::Mul(left, right);
  if constexpr (kOpcode == Div) return hn::Div(left, right);
  if constexpr (kOpcode == DivInto) return hn::Div(right, left);
  if constexpr (kOpcode == Max) return first_or_larger(left, right);
  if constexpr (kOpcode == Min) return first_or_smaller(left, right);
  if constexpr (kOpcode == Equal) return truth(hn::Eq(left, right));
  if constexpr (kOpcode == NotEqual) return hn::IfThenZeroElse(hn::Eq(left, right), hn::Set(kTag, 1));
  if constexpr (kOpcode == Less) return truth(hn::Lt(left, right));
  if constexpr (kOpcode == LessEqual) return truth(hn::Le(left, right));
  if constexpr (kOpcode == Greater) return truth(hn::Gt(left, right));
  if constexpr (kOpcode == GreaterEqual) return truth(hn::Ge(left, right));
  if constexpr (kOpcode == And) return truth(hn::Not(hn::Or(hn::Eq(left, zero), hn::Eq(right, zero))));
  if constexpr (kOpcode == Or) return truth(hn::Not(hn::And(hn::Eq(left, zero), hn::Eq(right, zero))));
  if constexpr (kOpcode == Neg) return hn::Neg(left);
  if constexpr (kOpcode == Fabs) return hn::Abs(left);
  if constexpr (kOpcode == Sqrt) return hn::Sqrt(left);
  if constexpr (kOpcode == Floor) return hn::Floor(left);
  if constexpr (kOpcode == Ceil) return hn::Ceil(left);
  if constexpr (kOpcode == IsNan) return truth(hn::IsNaN(left));
  if constexpr (kOpcode == ToFloat || kOpcode == ToBFloat16 || kOpcode == ToInt8)
    return narrow<kOpcode>(left);
}

/// `kVectors` whole vectors at a place in the output, or with `kPartial`, `count` cells of one vector.
template <class T, std::size_t kVectors, bool kPartial>
struct Accumulator {
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr std::size_t kLanes = hn::MaxLanes(kTag);
  using V = hn::Vec<decltype(kTag)>;

  // An implicit constructor would not be compiled for the target, as those of Arm's vectors are.
  HWY_INLINE Accumulator(std::size_t first, std::size_t cells) : position(first), count(cells) {
    HWY_UNROLL(8)
    for (std::size_t at = 0; at < kVectors; ++at) vectors[at] = hn::Zero(kTag);
  }

  HWY_INLINE V read(const Source& source, std::size_t vector) const {
    const T* cells = reinterpret_cast<const T*>(source.cells) + (position & source.mask);
    if (kPartial && source.mask != 0) return hn::LoadN(kTag, cells, count);
    return hn::LoadU(kTag, cells + vector * kLanes);
  }

  HWY_INLINE void write(T* cells) const {
    HWY_UNROLL(8)
    for (std::size_t at = 0; at < kVectors; ++at) hn::StoreU(vectors[at], kTag, cells + at * kLanes);
  }

  template <Opcode kOpcode>
  HWY_INLINE void with_source(Source source) {
    HWY_UNROLL(8)
    for (std::size_t at = 0; at < kVectors; ++at)
      vectors[at] = combine<kOpcode>(vectors[at], read(source, at));
  }

  template <Opcode kOpcode>
  HWY_INLINE void with_number(const Instruction& instruction) {
    const V number = hn::Set(kTag, std::is_same_v<T, float> ? static_cast<T>(instruction.as_float)
                                                            : static_cast<T>(instruction.as_double));
    HWY_UNROLL(8)
    for (std::size_t at = 0; at < kVectors; ++at) vectors[at] = combine<kOpcode>(vectors[at], number);
  }

  HWY_INLINE void select(Source chosen, Source other) {
    HWY_UNROLL(8)
    for (std::size_t at = 0; at < kVectors; ++at) {
      vectors[at] = hn::IfThenElse(hn::Eq(vectors[at], hn::Zero(kTag)), read(other, at), read(chosen, at));
    }
  }

  HWY_INLINE void call(const Instruction& instruction, const Source* sources) {
    HWY_ALIGN T cells[kVectors * kLanes];
    write(cells);
    const std::size_t used = kPartial ? count : kVectors * kLanes;
    if (instruction.code == std::to_underlying(Opcode::CallUnary)) {
      call_unary(static_cast<ir::UnaryOp>(instruction.other), cells, used);
    } else {
      const Source right = sources[instruction.source];
      call_binary(static_cast<ir::BinaryOp>(instruction.other), cells,
                  reinterpret_cast<const T*>(right.cells) + (position & right.mask), used);
    }
    with_source<Opcode::Load>({reinterpret_cast<const std::byte*>(cells), 0});
  }

  HWY_INLINE void execute(const Instruction& instruction, const Source* sources) {
// A case for each opcode, since only a flat switch keeps the vectors in registers.
#define ONNX2EXPR_UNARY(name) \
  case std::to_underlying(Opcode::name): return with_number<Opcode::name>(instruction)
#define ONNX2EXPR_BINARY(name)                                                                          \
  case std::to_underlying(Opcode::name): return with_source<Opcode::name>(sources[instruction.source]); \
  case std::to_underlying(Opcode::name) + kWithNumber: return with_number<Opcode::name>(instruction)
    switch (instruction.code) {
      ONNX2EXPR_BINARY(Load);
      ONNX2EXPR_BINARY(Add);
      ONNX2EXPR_BINARY(Sub);
      ONNX2EXPR_BINARY(SubFrom);
      ONNX2EXPR_BINARY(Mul);
      ONNX2EXPR_BINARY(Div);
      ONNX2EXPR_BINARY(DivInto);
      ONNX2EXPR_BINARY(Max);
      ONNX2EXPR_BINARY(Min);
      ONNX2EXPR_BINARY(Equal);
      ONNX2EXPR_BINARY(NotEqual);
      ONNX2EXPR_BINARY(Less);
      ONNX2EXPR_BINARY(LessEqual);
      ONNX2EXPR_BINARY(Greater);
      ONNX2EXPR_BINARY(GreaterEqual);
      ONNX2EXPR_BINARY(And);
      ONNX2EXPR_BINARY(Or);
      ONNX2EXPR_UNARY(Neg);
      ONNX2EXPR_UNARY(Fabs);
      ONNX2EXPR_UNARY(Sqrt);
      ONNX2EXPR_UNARY(Floor);
      ONNX2EXPR_UNARY(Ceil);
      ONNX2EXPR_UNARY(IsNan);
      ONNX2EXPR_UNARY(ToFloat);
      ONNX2EXPR_UNARY(ToBFloat16);
      ONNX2EXPR_UNARY(ToInt8);
      case std::to_underlying(Opcode::MulThenAdd):
        with_source<Opcode::Mul>(sources[instruction.source]);
        return with_number<Opcode::Add>(instruction);
      case std::to_underlying(Opcode::Save):
        return write(reinterpret_cast<T*>(const_cast<std::byte*>(sources[instruction.source].cells)));
      case std::to_underlying(Opcode::Select):
        return select(sources[instruction.source], sources[instruction.other]);
      case std::to_underlying(Opcode::CallUnary):
      case std::to_underlying(Opcode::CallBinary): return call(instruction, sources);
      default: std::unreachable();
    }
#undef ONNX2EXPR_UNARY
#undef ONNX2EXPR_BINARY
  }

  V vectors[kVectors];
  std::size_t position;
  std::size_t count;
};

/// Unless it is partial, the last pass overlaps the one before, so `count` must fill one pass.
template <class T, std::size_t kVectors, bool kPartial>
HWY_NOINLINE void run_passes(std::span<const Instruction> code, const Source* sources, T* output,
                             std::size_t count) {
  using State = Accumulator<T, kVectors, kPartial>;
  constexpr std::size_t kPass = kVectors * State::kLanes;
  for (std::size_t next = 0; next < count; next += kPass) {
    State state(kPartial ? next : HWY_MIN(next, count - kPass), HWY_MIN(kPass, count - next));
    for (const Instruction& instruction : code) state.execute(instruction, sources);
    if constexpr (kPartial) {
      hn::StoreN(state.vectors[0], State::kTag, output + state.position, state.count);
    } else {
      state.write(output + state.position);
    }
  }
}

template <class T>
void run_machine(std::span<const Instruction> code, const Source* sources, std::byte* output,
                 std::size_t count) {
  constexpr std::size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  static_assert(8 * kLanes * sizeof(T) <= kAccumulatorBytes);
  T* cells = reinterpret_cast<T*>(output);
  if (count >= 8 * kLanes) return run_passes<T, 8, false>(code, sources, cells, count);
  if (count >= 2 * kLanes) return run_passes<T, 2, false>(code, sources, cells, count);
  run_passes<T, 1, true>(code, sources, cells, count);
}

Machine choose_machine(bool doubles) { return doubles ? run_machine<double> : run_machine<float>; }

}  // namespace
}  // namespace onnx2expr::eval::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx2expr::eval {

HWY_EXPORT(choose_machine);

Machine machine_for(bool doubles) { return HWY_DYNAMIC_DISPATCH(choose_machine)(doubles); }

}  // namespace onnx2expr::eval
#endif
