#pragma once

#include "io/data/signature.hpp"
#include "onnx2expr/data.hpp"

/// A program may read an array field by position, as a padded model does. In memory, a list for each document
/// then stands for the leaves `attribute(a,0)`, `attribute(a,1)` and so on, and `attribute(a).count`.
namespace onnx2expr::io {

/// Both put the leaves in place of such lists.
NamedTensors with_array_leaves(const Signature& signature, NamedTensors values);
Table with_array_leaves(const Signature& signature, const Table& table);

}  // namespace onnx2expr::io
