#pragma once

#include <cstdint>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::io {

/// Values for several documents.
struct Documents {
  std::int64_t count = 0;
  /// One for each of the program's inputs. It holds the cells of each document in
  /// turn, or the cells of one, which all share. Its shape does not matter.
  /// For a mapped input, it is Ragged, and a document's one cell is the value of the feature.
  std::vector<Tensor> inputs;
};

/// The cells that one document has in such a tensor, for an input of this shape.
Shape document_shape(const Shape& shape);

/// The cells from `first` on that fill the shape, without a copy.
Tensor cells_from(const Tensor& tensor, std::int64_t first, const Shape& shape);
/// Copies `count` cells, or all, into `target`, which has the same element type, from its cell `first` on.
void copy_cells(const Tensor& source, std::int64_t from, std::int64_t count, Tensor& target,
                std::int64_t first);
void copy_cells(const Tensor& source, Tensor& target, std::int64_t first);
/// `[count]` followed by the shape.
Shape stacked(std::int64_t count, const Shape& shape);
/// The shape of `count` documents as ONNX batches them: a leading 1 becomes `count`.
Shape batched(std::int64_t count, const Shape& shape);

}  // namespace onnx2expr::io
