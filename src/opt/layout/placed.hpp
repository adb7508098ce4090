#pragma once

#include <vector>

#include "opt/view.hpp"

/// The parts of `lay_out`.
namespace onnx2expr::opt {

/// A value with its dimensions in a chosen order.
struct Placed {
  /// Its dimension names say nothing but their order.
  Expr value;
  /// What the program calls each of those dimensions.
  Names order;

  /// With a name for each dimension that sorts as in `frame`. It is transposed if `order` disagrees.
  Expr within(const Names& frame) const;
};

/// The name that sorts at the position of `name` in `frame`.
std::string name_in(const Names& frame, const std::string& name);

/// The ways to sum products, for the caller to weigh. `order` in each result names the dimensions that stay.
std::vector<Placed> product_spellings(const Placed& left, const Placed& right, const Names& summed);

/// The ways to move data as the view does, for the caller to weigh.
std::vector<Expr> view_spellings(const View& view);

}  // namespace onnx2expr::opt
