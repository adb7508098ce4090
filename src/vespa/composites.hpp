#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/expr.hpp"

/// The tensor functions that deployment expands into primitives.
namespace onnx2expr::vespa {

/// A function of some tensors and then one dimension, such as `matmul(a, b, x)`.
struct Composite {
  std::string_view name;
  int tensors = 1;
  ir::Expr (*expand)(std::span<const ir::Expr> tensors, const std::string& dimension) = nullptr;
};

/// Null if there is none.
const Composite* composite_named(std::string_view name);

/// `argmax` and `argmin`: 1 in each cell that equals the extreme along the dimensions.
ir::Expr mark_extremes(ir::Expr tensor, ir::Aggregator extreme, const ir::Names& dimensions);
/// The sum of each cell's positions.
ir::Expr range(ir::Pool& pool, const ir::Type& type);
/// 1 where all of a cell's positions are equal.
ir::Expr diagonal(ir::Pool& pool, const ir::Type& type);

/// The cells of a sparse tensor that are among its `count` largest.
ir::Expr top(ir::Expr count, ir::Expr tensor);

/// Makes the last indexed dimension 8 times as long.
ir::Expr unpack_bits(ir::Expr packed, ir::CellType cell, bool is_big_endian);

}  // namespace onnx2expr::vespa
