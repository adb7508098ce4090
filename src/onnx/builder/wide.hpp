#pragma once

#include <functional>
#include <optional>

#include "onnx/builder/digits.hpp"

/// 64-bit integers that may pass 2^53. Their expression is the double nearest to the exact, wrapped result,
/// and their digits stand beside it for the operations that need every bit. What nothing reads is not
/// written.
namespace onnx2expr::graph {

enum class Step : std::uint8_t { Add, Subtract, Multiply, Sum, SumOfProducts };

/// What a Value knows beyond its expression. A value past 2^53 that has none is rounded, with no digits.
struct Wide {
  /// The expression is exact.
  bool is_held = false;
  /// With neither these nor `is_held`, the expression is only as good as `rough`.
  std::optional<Digits> digits;

  /// The same steps in plain doubles, which is cheaper where only the size counts.
  Value rough;
  /// Those steps may overflow, and then do not wrap around.
  bool may_overflow = false;
  /// The signs and constant factors of the terms, with each 64-bit input taken as 0 to 1.
  Range factors = Range::between(0, 1);

  /// The last few sums and products, so that a remainder can reduce their operands first.
  Step step = Step::Add;
  Values operands;
  bool wraps = false;
  int depth = 0;
};

/// Whether the expression has every bit. It does for all types but the 64-bit integers.
bool is_held(const Value& x);
/// Whether it may be past 2^32, as only what comes from a 64-bit number is.
bool is_large(const Value& x);
bool has_digits(const Value& x);
/// Refuses the node if there are none.
Digits digits_of(const Value& x);
/// Refuses the node, which needs bits that are gone.
[[noreturn]] void refuse_lost_bits();

/// The same value, from a caller who knows that its expression is exact.
Value held(const Value& x, const Range& factors = Range::between(0, 1));
/// `x` is these 64-bit cells as doubles.
Value with_exact_cells(const Value& x, const Tensor& cells);
Value from_digits(const Digits& digits, ElementType type, const Range& range);

/// An operation as doubles do it. Its operands know nothing beyond their expressions.
using Plain = std::function<Value(const Values&)>;
/// Integer arithmetic, which wraps around in `type`. `range` is that of the result before it does. `plain`
/// gets operands of one 64-bit type.
Value exactly(Step step, ElementType type, const Values& operands, const Range& range, const Plain& plain);
/// For an operation that only moves or selects cells.
Value moved(const Values& operands, const Plain& plain);
/// `exact`, for which `plain` on the operands' sizes may stand in where only the size counts.
Value with_rough(const Value& exact, const Values& operands, const Plain& plain);

/// A range that holds the integers themselves, and not only their doubles.
Range exact_range(const Value& x);
/// The cheapest form that is right for each use. A comparison is with a number that is not large.
Value for_index(const Value& x);
Value for_size(const Value& x);
Value for_comparison(const Value& x);

/// Has the sign of `left - right`, and is 0 only where they are equal.
Value ordering(const Value& left, const Value& right);
/// What the expression lacks: `x` less its double.
Value rounding_error(const Value& x);
/// Int64 numbers that a double holds, and that equal `x` modulo a positive `modulus`. There is an answer for
/// a modulus within 2^31, and for a constant power of two up to 2^53.
Value congruent(const Value& x, const Value& modulus);

struct Division {
  Value quotient;
  Value remainder;
};
/// Toward zero, for any operands of one 64-bit type. Both are 0 where the divisor is.
Division divide_wide(const Value& dividend, const Value& divisor);

}  // namespace onnx2expr::graph
