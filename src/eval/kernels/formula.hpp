#pragma once

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "eval/kernels/machine.hpp"
#include "ir/operators.hpp"

namespace onnx2expr::eval {

/// The cellwise operations that the expression language has no operator for. Select takes a condition and
/// two branches. The others lose precision as `cell_cast` does, but keep the type of the cells.
enum class Special : std::uint8_t { Select, ToFloat, ToBFloat16, ToInt8 };

using Operation = std::variant<ir::UnaryOp, ir::BinaryOp, Special>;

struct Argument {
  enum class Kind : std::uint8_t { None, Input, Term, Number };

  Kind kind = Kind::None;
  /// Of the input, or of an earlier term.
  std::size_t position = 0;
  double number = 0;
};

struct Term {
  Operation operation;
  std::array<Argument, 3> arguments;
};

/// Cellwise operations, of which the last gives the result.
using Formula = std::vector<Term>;

inline constexpr std::size_t kMaxTerms = 64;
inline constexpr std::size_t kMaxFormulaInputs = 16;
/// Beside saved terms, an instruction may need two numbers in memory.
inline constexpr std::size_t kMaxTemporaries = kMaxTerms + 2;

struct Code {
  std::vector<Instruction> instructions;
  /// Sources that follow the inputs, each with room for an accumulator.
  std::size_t temporaries = 0;
  /// A rough estimate for each vector of cells.
  double cycles = 0;
};

Code assemble(const Formula& formula, std::size_t inputs);

}  // namespace onnx2expr::eval
