#pragma once

#include <optional>

#include "vespa/target.hpp"

/// What Vespa's C++ engine does with an expression, and how long that takes. The figures are nanoseconds,
/// measured with `in_vespa time` on the machine that docs/performance.md names; only their ratios decide.
namespace onnx2expr::vespa {

/// A function of a rank profile, beyond the work of its expression.
inline constexpr double kFunctionCost = 8;
/// A scalar operation in a function without tensors, which Vespa compiles to machine code.
inline constexpr double kCompiledStepCost = 0.4;

inline double cells(const Type& type) { return static_cast<double>(type.cell_count()); }

Instructions instructions_for(Expr value);
/// The instruction for a contraction, if Vespa has one for its types; else it builds all the terms.
std::optional<Instruction> product_instruction(Expr contraction);

/// The same for a value that has, or directly reads, a mapped dimension. `each` is the cost of a cellwise
/// step for one cell.
Instructions mapped_instructions(Expr value, double each);

/// Of a contraction, once its dimensions are in the best order.
double best_product_cost(Expr contraction);
/// Of one addition or multiplication over a tensor.
double cellwise_cost(const Type& type);
/// Of slicing rows out of a table one by one, and joining them.
double row_lookup_cost(std::int64_t lookups, const Type& row);
/// Of a call of `onnx()` with this many inputs and outputs, and cells in them, but no nodes.
double onnx_call_cost(int ports, double cells);

/// Whether it is the sum of the squares of a difference, in the form that Vespa runs as one instruction.
bool is_squared_distance(Expr value);
double squared_distance_cost(const Type& vector);

}  // namespace onnx2expr::vespa
