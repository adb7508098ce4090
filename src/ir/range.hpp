#pragma once

#include <limits>

#include "ir/operators.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr::ir {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// What is known of a value's cells. Both ends are included.
struct Range {
  double low = -kInfinity;
  double high = kInfinity;
  bool maybe_nan = true;

  static Range between(double low, double high) { return {low, high, false}; }
  /// Of one number, which may be NaN.
  static Range exactly(double number);
  /// Everything that the type can hold.
  static Range of(ElementType type);
  static Range of_cells(const Tensor& tensor);

  double magnitude() const;
  bool is_finite() const { return !maybe_nan && magnitude() < kInfinity; }
  bool is_inside(const Range& other) const;
  Range hull(const Range& other) const;
};

/// The range of an operation's results in doubles.
Range range_after(UnaryOp op, const Range& operand);
Range range_after(BinaryOp op, const Range& left, const Range& right);
/// The same for a sum and a product with no NaN. An end that is rounded moves outward.
Range sum_range(const Range& left, const Range& right);
Range product_range(const Range& left, const Range& right);

}  // namespace onnx2expr::ir
