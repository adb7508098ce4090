#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// The machine behind cellwise formulas. Its accumulator is several vector registers, so that a chain of
/// operations touches no memory, and one dispatch serves many cells.
namespace onnx2expr::eval {

// clang-format off
enum class Opcode : std::uint8_t {
  // These combine the accumulator with an operand. `From` and `Into` swap the two.
  Load, Add, Sub, SubFrom, Mul, Div, DivInto, Max, Min, Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
  And, Or,
  // The accumulator alone.
  Neg, Fabs, Sqrt, Floor, Ceil, IsNan, ToFloat, ToBFloat16, ToInt8,
  /// A step of Horner's rule: multiplies by `source`, rounds, and adds the number.
  MulThenAdd,
  /// Writes the accumulator to `source`.
  Save,
  /// Takes `source` where the accumulator is not 0, and `other` elsewhere.
  Select,
  // These leave the registers. `other` is the ir::UnaryOp or ir::BinaryOp.
  CallUnary, CallBinary,
};
// clang-format on

/// Added to one of the first opcodes, it makes the operand the instruction's number.
inline constexpr std::uint8_t kWithNumber = 32;
static_assert(static_cast<std::uint8_t>(Opcode::CallBinary) < kWithNumber);

struct Instruction {
  std::uint8_t code = 0;
  std::uint8_t source = 0;
  std::uint8_t other = 0;
  float as_float = 0;
  double as_double = 0;
};

/// The most bytes in the accumulator, on any processor.
inline constexpr std::size_t kAccumulatorBytes = 512;

/// Where an operand is. With a mask of all ones, the cells run along with the output's. With 0, the same
/// accumulator's worth is read each time.
struct Source {
  const std::byte* cells;
  std::size_t mask;
};

/// Runs the instructions for `count` cells, and writes what is left in the accumulator.
using Machine = void (*)(std::span<const Instruction> code, const Source* sources, std::byte* output,
                         std::size_t count);

Machine machine_for(bool doubles);

}  // namespace onnx2expr::eval
