#pragma once

#include "opt/rewrite.hpp"

/// The rewrites that keep a value's type. Each is in the file of its name, in the folder of its stage.
namespace onnx2expr::opt {

/// Computes now what reads no feature, unless the result would be much larger than what it comes from.
Expr fold_constants(Expr value, const Site& site);
/// Stores a renamed constant in its new order. It runs last, so that weights are transposed at most once.
Expr settle_constants(Expr value, const Site& site);
/// x * 1, x + 0, casts that undo each other, and peeks into what was just put together.
Expr drop_identities(Expr value, const Site& site);
/// b + x becomes x + b, and 2 * x becomes x * 2, so that other rules look for one order.
Expr put_constants_last(Expr value, const Site& site);
/// Works on a tensor before it is repeated, and not after.
Expr sink_broadcasts(Expr value, const Site& site);
/// Turns a chain of reshapes, slices and transposes into one, with the simplest index formulas.
Expr compose_views(Expr value, const Site& site);
/// Stacking the query's and the document's vectors and flattening them is a concat.
Expr unstack(Expr value, const Site& site);
/// One function of each of the document's parts of a concat is that function of the concat.
Expr merge_cellwise(Expr value, const Site& site);
/// A softmax in five or six operators is the node.
Expr restore_softmax(Expr value, const Site& site);
/// A hidden 1 / (1 + exp(-x)) is a sigmoid, and x / (1 + exp(-x)) is x times one.
Expr restore_sigmoid(Expr value, const Site& site);
/// A ReLU, a leaky ReLU or a clamp that is spelled with a comparison is a maximum or a minimum.
Expr restore_extremes(Expr value, const Site& site);
/// A leaky ReLU is the larger of x and a part of x.
Expr leak_by_maximum(Expr value, const Site& site);
/// A hidden GELU that is spelled with an erf or a tanh is the node.
Expr restore_gelu(Expr value, const Site& site);
/// A chain of concats of scalars becomes one literal.
Expr pack_scalars(Expr value, const Site& site);

/// Turns sums of products and of squares into contractions, and scales a sum rather than its terms.
Expr simplify_products(Expr value, const Site& site);
/// Merges constant scales, and moves those before and after a learned layer into its weights.
Expr fold_scales(Expr value, const Site& site);
/// Adds up the terms beside a linear map that are known before the document, and maps of the same input.
Expr regroup_sums(Expr value, const Site& site);
/// Sums a factor before it is multiplied, and the rows that go into a linear map rather than its results.
Expr sum_first(Expr value, const Site& site);
/// Takes a maximum or minimum before the bias and the activation, which then see fewer cells.
Expr pool_first(Expr value, const Site& site);
/// A sum of the rows that keys look up is one product of the table with each key's weight.
Expr sum_lookups(Expr value, const Site& site);
/// Moves what stands between a sum over rows and the maximum below it, so that a target can run them as one.
Expr join_reductions(Expr value, const Site& site);
/// Multiplies two products in a row in the other order, where that is cheaper.
Expr compose_linear(Expr value, const Site& site);
/// Does a cellwise step on each part of a concat, so that the query's part runs once for each query.
Expr split_cellwise(Expr value, const Site& site);
/// Splits a learned layer over the query's and the document's share of its input.
Expr split_linear(Expr value, const Site& site);
/// A layer over the query's rows times a document's vector takes those rows into its weights.
Expr fold_query_rows(Expr value, const Site& site);
/// Applies a linear map to a whole embedding table now, and not to the rows that each document looks up.
Expr premultiply_tables(Expr value, const Site& site);

/// A convolution along one dimension becomes a product for each tap, on slices that need no copy.
Expr split_windows(Expr value, const Site& site);

}  // namespace onnx2expr::opt
