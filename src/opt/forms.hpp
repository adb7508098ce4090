#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "opt/dataflow.hpp"

/// Forms that several rewrites look for, or build.
namespace onnx2expr::opt {

/// Unary, Binary, In, Map, Join, CellCast or Compound.
bool is_cellwise(Expr value);
/// An Extreme, a Softmax, a Compound or a Lookup, which no engine runs in one step.
bool has_several_steps(Expr value);
/// The cellwise operation on inputs that may lack some of their dimensions, with the cells that it had.
Expr cellwise_on(Expr value, std::vector<Expr> inputs, Need need);
/// The value as such cells hold it. Unlike a cast, it rounds a scalar too.
Expr in_cells(Expr value, CellType cell);

/// An addition or a subtraction.
bool is_sum(Expr value);

/// Whether it is a contraction whose factors both have each summed dimension, and the same cells.
bool is_matrix_product(Expr value);
/// Sums over those of `summed` that either side has.
Expr sum_product(Expr left, Expr right, const Names& summed);

/// A matrix product whose `weights` are known before its `input`.
struct Linear {
  Expr input;
  Expr weights;
  Names summed;
};
std::optional<Linear> as_linear(Expr value);

/// What a generate or a view repeats along the dimensions that it ignores; empty if it ignores none.
Expr repeated_part(Expr value);
/// Repeats `value` along the dimensions of `type` that it lacks.
Expr broadcast(Expr value, const Type& type);
/// The value with one dimension of another size, along which it is read at `index`.
Expr read_along(Expr value, const std::string& dimension, std::int64_t size, Expr index);
/// Positions [begin, begin + size) along a dimension. With a size of 1, the dimension is dropped.
Expr slice(Expr value, const std::string& dimension, std::int64_t begin, std::int64_t size);

/// Joins the parts as a balanced tree, which copies each cell least often.
Expr concat_all(std::span<const Expr> parts, const std::string& dimension);

/// Whether a rename leaves each cell where it is. Mapped and indexed dimensions have an order each.
bool keeps_order(Expr rename);
/// Looks through renames.
Expr unrenamed(Expr value);

/// A dimension name that is none of `taken`.
std::string unused_name(const Names& taken);
/// The same, and adds it to them.
std::string take_unused_name(Names& taken);

/// The dimensions larger than 1. The others take no place in the order of the cells.
Names moving_names(const Type& type);

/// The names that are, or are not, dimensions of `type`, in their given order.
Names within(const Names& names, const Type& type);
Names outside(const Names& names, const Type& type);
/// `first`, then those of `second` that it lacks.
Names united(Names first, const Names& second);

}  // namespace onnx2expr::opt
