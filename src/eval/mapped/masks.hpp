#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/build.hpp"

/// The dense expressions that a translation is made of.
namespace onnx2expr::eval::mapped {

/// Each is a scalar or a float tensor of 0 and 1. A row exists if all of them have 1 for it.
using Masks = std::vector<ir::Expr>;

void add_mask(Masks& masks, ir::Expr mask);
/// One mask for all of them.
ir::Expr all_of(ir::Pool& pool, const Masks& masks);
ir::Expr as_mask(ir::Expr truth);
/// The mask's cells with these dimensions as well.
ir::Expr spread_over(ir::Expr mask, const ir::Type& type);

/// Puts `filler` where the mask has 0. It selects, since a product would keep a NaN.
ir::Expr masked(ir::Expr cells, ir::Expr mask, double filler);
/// The cells of `taken` where the mask has 1, and otherwise those of `other`.
ir::Expr selected(ir::Expr mask, ir::Expr taken, ir::Expr other);

/// For each name, a vector of positions along that dimension. They all have the one dimension `along`, which
/// takes the place of the named ones. A position of -1 gives zeros.
ir::Expr gathered(ir::Expr cells, const ir::Address& positions, const ir::Dimension& along);

/// The same node over operands that have the same dimensions, in any pool.
ir::Expr copied(ir::Pool& pool, ir::Expr node, std::span<const ir::Expr> operands);

/// The body's value for each slice of `cells` along `rows`, which it sees as `Pool::subspace`. No other index
/// may start with `prefix`.
ir::Expr for_each_row(ir::Expr cells, const ir::Dimensions& rows, ir::Expr body, ir::CellType cell,
                      const std::string& prefix);

}  // namespace onnx2expr::eval::mapped
