#pragma once

#include <vector>

#include "ir/forest.hpp"

/// Text has no word for a composite node, so tests find them in it.
namespace onnx2expr::testing {

/// The largest sums of trees that are written out under the root.
std::vector<ir::Forest> forests_in(ir::Expr root);

/// With the nodes that a lowering would have made for its forests, contractions, NaN-keeping extremes and
/// roundings to even.
ir::Expr with_meaning(ir::Expr parsed);

}  // namespace onnx2expr::testing
