#pragma once

#include <utility>

#include "onnx/builder/cellwise.hpp"

/// What the builder's operations share: bringing operands to one type and one set of dimensions.
namespace onnx2expr::graph {

/// Both as values of one element type.
std::pair<Value, Value> unify(const Operand& left, const Operand& right);
/// The type that arithmetic on such values gives; throws for strings.
ElementType arithmetic_type(ElementType type);

/// The value, ready to be joined into a result of this shape: less the axes along which it broadcasts, and
/// with the result's dimension names. A uniform value is a number.
Expr aligned(const Value& value, const Shape& shape, ir::CellType cell);
/// A value of this shape, from an expression that has some of its dimensions.
Value expanded(Builder& builder, ElementType type, const Shape& shape, Expr expression, const Range& range);

/// Less its dimensions of size 1.
Expr without_units(Expr cells);

/// Of two sizes; throws if it overflows.
std::int64_t checked_sum(std::int64_t left, std::int64_t right);

/// Vespa computes scalars in double. Where the last bit decides something, this rounds a Float scalar first.
Value settled(const Value& value);

}  // namespace onnx2expr::graph
