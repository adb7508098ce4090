#pragma once

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// How far rules look into concats of concats: a balanced tree of 256 parts.
inline constexpr int kDeepestPart = 8;

/// Whether the value is a concat of the document's cells and enough of the query's to be worth taking apart.
bool mixes_query_and_document(Expr value);

}  // namespace onnx2expr::opt
