#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "opt/dataflow.hpp"

/// Forms that several rewrites look for, or build.
namespace onnx2expr::opt {

/// How often Vespa computes a value.
enum class Stage : std::uint8_t { Constant, Query, Document };
Stage stage_of(Expr value);

/// Unary, Binary, In, Map, Join or CellCast.
bool is_cellwise(Expr value);
/// The cellwise operation on inputs that may lack some of their dimensions, with the cells that it had.
Expr cellwise_on(Expr value, std::vector<Expr> inputs, Need need);
/// The value as such cells hold it. Unlike a cast, it rounds a scalar too.
Expr in_cells(Expr value, CellType cell);

/// An addition or a subtraction.
bool is_sum(Expr value);

/// `reduce(left * right, sum, summed)`.
struct Product {
  Expr left;
  Expr right;
  Names summed;
};
std::optional<Product> as_product(Expr value);
/// Whether both factors have each summed dimension, and the same cells.
bool is_contraction(const Product& product);
/// Sums over those of `summed` that either side has.
Expr sum_product(Expr left, Expr right, const Names& summed);

/// A product whose `weights` are known at an earlier stage than its `input`. Both have each summed dimension.
struct Linear {
  Expr input;
  Expr weights;
  Names summed;
};
std::optional<Linear> as_linear(Expr value);

/// What a generate repeats along the dimensions that its body ignores; empty if it ignores none.
Expr repeated_part(Expr value);
/// Repeats `value` along the dimensions of `type` that it lacks.
Expr broadcast(Expr value, const Type& type);
/// The cell of `value` at the indices that have the names of its dimensions.
Expr cell_of(Expr value);
/// Positions [begin, begin + size) along a dimension. With a size of 1, the dimension is dropped.
Expr slice(Expr value, const std::string& dimension, std::int64_t begin, std::int64_t size);

/// Joins the parts as a balanced tree, which copies each cell least often.
Expr concat_all(std::span<const Expr> parts, const std::string& dimension);

/// The larger or the smaller of each two cells, in the form that Vespa vectorizes. Each side is a number or
/// of `type`. A NaN on the left comes through, and one on the right does not.
Expr extreme_of_pair(Expr left, Expr right, Aggregator extreme, const Type& type);

/// A maximum or minimum as it is lowered: beside a sum of squares, which tells where a cell was NaN.
Expr nan_keeping_extreme(Expr cells, Aggregator extreme, const Names& names);
/// The plain reduce inside that form; empty for any other value.
Expr plain_extreme(Expr value);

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
