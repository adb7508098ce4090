#pragma once

#include <utility>

#include "ops/family.hpp"

namespace onnx2expr::ops {

inline void check_same_type(const Value& left, const Value& right) {
  check(left.type() == right.type(), "its operands must have one element type, but are {} and {}",
        to_string(left.type()), to_string(right.type()));
}

/// The first two inputs. Before opset 7, an attribute says where the second one lines up with the first.
inline std::pair<Value, Value> broadcast_operands(const Context& op) {
  const Value left = op.input(0);
  const Value right = op.input(1);
  if (!op.flag("broadcast") || !op.has("axis") || right.size() == 1) return {left, right};
  return {left, unsqueeze(right, axes_between(right.rank(), left.rank() - left.axis(op.integer("axis"))))};
}

/// Likewise, for an operator whose operands have one type.
inline std::pair<Value, Value> like_operands(const Context& op) {
  check_same_type(op.input(0), op.input(1));
  return broadcast_operands(op);
}

}  // namespace onnx2expr::ops
