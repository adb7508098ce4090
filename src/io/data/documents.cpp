#include "io/data/documents.hpp"

#include <algorithm>

namespace onnx2expr::io {

Shape document_shape(const Shape& shape) { return variable_axis(shape) < 0 ? shape : Shape{1}; }

Tensor cells_from(const Tensor& tensor, std::int64_t first, const Shape& shape) {
  const std::size_t offset = static_cast<std::size_t>(first) * byte_size(tensor.element_type());
  return Tensor::borrow(tensor.element_type(), shape, tensor.bytes().data() + offset,
                        std::make_shared<Tensor>(tensor));
}

void copy_cells(const Tensor& source, std::int64_t from, std::int64_t count, Tensor& target,
                std::int64_t first) {
  if (source.element_type() == ElementType::String) {
    std::copy_n(source.cells<std::string>().begin() + from, count,
                target.mutable_cells<std::string>().begin() + first);
    return;
  }
  if (source.element_type() == ElementType::Ragged) {
    std::copy_n(source.cells<Tensor>().begin() + from, count, target.mutable_cells<Tensor>().begin() + first);
    return;
  }
  const auto width = static_cast<std::int64_t>(byte_size(source.element_type()));
  std::copy_n(source.bytes().begin() + (from * width), count * width,
              target.mutable_bytes().begin() + (first * width));
}

void copy_cells(const Tensor& source, Tensor& target, std::int64_t first) {
  copy_cells(source, 0, source.size(), target, first);
}

Shape stacked(std::int64_t count, const Shape& shape) {
  Shape result{count};
  result.insert(result.end(), shape.begin(), shape.end());
  return result;
}

Shape batched(std::int64_t count, const Shape& shape) {
  if (count == 1) return shape;
  const bool has_batch_axis = !shape.empty() && shape.front() == 1;
  return stacked(count, has_batch_axis ? Shape(shape.begin() + 1, shape.end()) : shape);
}

}  // namespace onnx2expr::io
