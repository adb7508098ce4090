#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/build.hpp"
#include "ir/range.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr::graph {

using ir::Expr;
using ir::kInfinity;
using ir::Range;
using Integers = std::vector<std::int64_t>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// Float and double cells hold every integer up to these.
inline constexpr double kExactInFloat = 0x1p24;
inline constexpr double kExactInDouble = 0x1p53;

/// The narrowest cells that compute exactly on such values: float or double.
ir::CellType cell_type(ElementType type, const Range& range);

class Builder;
class Value;
struct Wide;
using Values = std::vector<Value>;

/// What Value::constant throws for a value that depends on an input. The graph says which input to pin.
struct NotConstant {
  Expr expression;
};

/// An immutable ONNX value under construction: an expression, and what Vespa's types cannot say about it.
/// Making one computes no cells. A default Value is an absent optional.
class Value {
 public:
  Value() = default;

  explicit operator bool() const { return state_ != nullptr; }
  Builder& builder() const;

  /// Has a dimension named by `ir::axis_name` for each axis, and is a scalar at rank 0. Empty if `empty()`.
  Expr expr() const;
  /// The same, except that with a variable axis it has no dimension of size 1, and none along which all is
  /// alike.
  Expr compact() const;
  /// A value of this shape, from an expression such as `compact` gives.
  Value with_expr(ElementType type, Expr expression, const Range& range = {}) const;
  ElementType type() const;
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  /// The position of an axis that may count from the end; throws if there is none.
  int axis(std::int64_t axis) const;
  /// These two throw for a variable size, so an operation that can take one reads `shape()`.
  std::int64_t size(std::int64_t axis) const;
  std::int64_t size() const { return cell_count(shape()); }
  /// Has a zero-sized axis.
  bool empty() const { return !compact(); }

  const Range& range() const;
  /// The same value, from a caller who can prove that its cells lie in this range and are not NaN.
  Value within(double low, double high) const;

  /// Reads no input of the model.
  bool is_constant() const;
  /// The cells, computed on first use. 64-bit integers are exact.
  const Tensor& constant() const;
  /// The number in every cell, if that is known without computing anything.
  std::optional<double> uniform() const;

  /// What more is known of 64-bit integers, or null: see wide.hpp.
  const Wide* wide() const;
  Value with_wide(std::shared_ptr<const Wide> wide) const;

  /// A String value with labels holds positions in this list; without, it holds `ir::string_value`s.
  /// For a numeric value, the labels name the classes along its last axis.
  const std::vector<std::string>& labels() const;
  Value with_labels(std::vector<std::string> labels) const;

  /// A sequence has items, and none of the above.
  bool is_sequence() const;
  bool is_tensor() const { return state_ != nullptr && !is_sequence(); }
  const Values& items() const;

 private:
  friend class Builder;
  struct State;
  explicit Value(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& tensor_state() const;

  std::shared_ptr<const State> state_;
};

/// A Value, or a plain number that takes the other operand's element type.
struct Operand {
  Operand(Value value) : value(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Operand(double number) : number(number) {}         // NOLINT(google-explicit-constructor)

  Value value;
  double number = 0;
};

/// The position of an axis that may count from the end; throws if it is out of range.
int normalize_axis(std::int64_t axis, int rank);
/// Likewise for several, in the given order; throws on a repeated one.
Integers normalize_axes(const Integers& axes, int rank);
/// first, first + 1, ..., end - 1.
Integers axes_between(int first, int end);

}  // namespace onnx2expr::graph
