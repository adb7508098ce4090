#pragma once

#include "opt/forms.hpp"
#include "opt/rewrite.hpp"

namespace onnx2expr::opt {

/// How far rules look into concats of concats: a balanced tree of 256 parts.
inline constexpr int kDeepestPart = 8;

/// Whether the value is a concat of the document's cells and enough of the query's, or of stored ones, to be
/// worth taking apart.
bool mixes_query_and_document(Expr value);

/// For an `input` that is `plain` times a value of the query: the weights that do for `plain` what `weights`
/// do for `input`. Empty for any other input, or if scaling them for each query would cost more than is
/// `saved` for each document.
Expr with_query_folded(Expr weights, Expr input, Expr plain, double saved, const Site& site);
/// The layer, if its input is the query's rows times a document's vector, with those rows in its weights.
/// Empty unless that is cheaper.
Expr with_rows_folded(const Linear& layer, const Site& site);

}  // namespace onnx2expr::opt
