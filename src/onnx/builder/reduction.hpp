#pragma once

#include <string_view>

#include "onnx/builder/value.hpp"

/// Operations along axes, which may count from the end. No axes means none, not all.
namespace onnx2expr::graph {

using ir::Aggregator;
inline constexpr bool kKeepAxes = true;

/// What a reduction gives for no cells.
double identity_of(Aggregator aggregator, ElementType type);
/// Sum, Avg, Prod, Max or Min. A NaN cell gives NaN, and no cells give the operation's identity.
Value reduce(const Value& x, Aggregator aggregator, const Integers& axes, bool keep_axes = false);
inline Value sum(const Value& x, const Integers& axes, bool keep_axes = false) {
  return reduce(x, Aggregator::Sum, axes, keep_axes);
}
inline Value mean(const Value& x, const Integers& axes, bool keep_axes = false) {
  return reduce(x, Aggregator::Avg, axes, keep_axes);
}
inline Integers all_axes(const Value& x) { return axes_between(0, x.rank()); }

/// Over all of the axes together.
Value softmax(const Value& x, const Integers& axes);
Value log_softmax(const Value& x, const Integers& axes);
Value log_sum_exp(const Value& x, const Integers& axes, bool keep_axes = false);

/// The Int64 position of the Max or the Min, without that axis: the first of equals, or else the last.
Value arg_extreme(const Value& x, Aggregator extreme, std::int64_t axis, bool last = false);
inline Value argmax(const Value& x, std::int64_t axis) { return arg_extreme(x, Aggregator::Max, axis); }
/// The `count` cells that are most extreme, in order, and their positions. Of equals, the first comes first.
Values top_k(const Value& x, Aggregator extreme, std::int64_t axis, std::int64_t count);
/// The running Sum or Prod, each cell included.
Value cumulate(const Value& x, Aggregator aggregator, std::int64_t axis);

/// A value with a label for each axis.
struct Factor {
  Value value;
  Integers labels;
};
/// The product of the factors, summed over every label that `output` lacks. An axis of size 1 broadcasts.
Value contract(const std::vector<Factor>& factors, const Integers& output);
/// As NumPy's, with "..." and with or without "->".
Value einsum(std::string_view equation, const Values& operands);
Value matmul(const Value& left, const Value& right);

}  // namespace onnx2expr::graph
