#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/build.hpp"

/// Traversals. None recurses, so a graph of any depth is safe.
namespace onnx2expr::ir {

/// Each node under the roots once, after its operands. Where `descend` is given and says no, a node is a
/// leaf.
std::vector<Expr> postorder(std::span<const Expr> roots, const std::function<bool(Expr)>& descend = {});

/// Whether the node or one of its operands has a mapped dimension.
bool meets_mapped(Expr node);

using Images = std::unordered_map<Expr, Expr>;

/// Rebuilds the roots from the leaves up. `step` gets each node, and the same over the images of its
/// operands, and gives its image. Where `descend` says no, a node is a leaf.
Images rebuild(std::span<const Expr> roots, const std::function<bool(Expr)>& descend,
               const std::function<Expr(Expr old, Expr rebuilt)>& step);

/// Rebuilds `root` with what `replace` gives for each leaf, and for each node at which `descend` stops.
Expr replace_leaves(Expr root, const std::function<bool(Expr)>& descend,
                    const std::function<Expr(Expr)>& replace);

/// For each node under the roots, how many operand slots and roots hold it.
std::unordered_map<Expr, int> use_counts(std::span<const Expr> roots);

/// Puts an expression in place of each named free Index.
Expr substitute_indices(Expr expression, const Address& replacements);

/// A lambda's body with scalars put in for its parameters.
Expr substitute_parameters(Expr body, std::span<const Expr> arguments);

}  // namespace onnx2expr::ir
