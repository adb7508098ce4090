#include "eval/documents.hpp"

#include <algorithm>

#include "tensor/cells.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval {
namespace {

/// How many documents the tensor holds; nothing if it is shared by all.
std::optional<std::int64_t> documents_in(const ir::Input& input, const Shape& shape) {
  if (shape == input.shape) return std::nullopt;
  const bool has_batch_axis = !input.shape.empty() && input.shape.front() == 1;
  const auto ends_with = [&](std::ptrdiff_t from) {
    return !shape.empty() &&
           std::equal(shape.begin() + 1, shape.end(), input.shape.begin() + from, input.shape.end());
  };
  if ((ends_with(0) || (has_batch_axis && ends_with(1))) && shape.front() != 1) return shape.front();
  if (without_ones(shape) == without_ones(input.shape)) return std::nullopt;
  fail(ErrorKind::BadData, "input '{}' has shape {}, but the program needs {}, or N documents as {}",
       input.name, to_string(shape), to_string(input.shape),
       has_batch_axis ? "N in place of the leading 1" : "one more leading axis of size N");
}

std::optional<std::int64_t> documents_among(const Tensor& ragged) {
  return ragged.size() == 1 ? std::nullopt : std::optional(ragged.size());
}

}  // namespace

ir::Expr mapped_feature(const ir::Input& input) {
  return input.features.size() == 1 && !input.features.front().type().is_dense() ? input.features.front()
                                                                                 : ir::Expr();
}

bool count_documents(const ir::Input& input, const Tensor& given, std::optional<std::int64_t>& documents) {
  const bool is_mapped = static_cast<bool>(mapped_feature(input));
  if (is_mapped != (given.element_type() == ElementType::Ragged)) {
    fail(ErrorKind::BadData, "input '{}' holds {} cells, but the program needs {}", input.name,
         to_string(given.element_type()), to_string(is_mapped ? ElementType::Ragged : input.element_type));
  }
  const auto count = is_mapped ? documents_among(given) : documents_in(input, given.shape());
  if (count && documents && count != documents) {
    fail(ErrorKind::BadData, "input '{}' holds {} documents, but an earlier input holds {}", input.name,
         *count, *documents);
  }
  if (given.element_type() == ElementType::String && input.element_type != ElementType::String) {
    fail(ErrorKind::BadData, "input '{}' holds strings, but the program needs {}", input.name,
         to_string(input.element_type));
  }
  documents = count ? count : documents;
  return count.has_value();
}

Tensor as_numbers(const Tensor& tensor) {
  if (tensor.element_type() != ElementType::String) {
    return tensor.cast(byte_size(tensor.element_type()) <= 2 ? ElementType::Float : ElementType::Double);
  }
  Tensor numbers(ElementType::Double, tensor.shape());
  std::ranges::transform(tensor.cells<std::string>(), numbers.mutable_cells<double>().begin(),
                         ir::string_value);
  return numbers;
}

Tensor as_output(const ir::Output& output, const Tensor& numbers) {
  if (output.element_type != ElementType::String) return numbers.cast(output.element_type);
  std::vector<std::string> labels;
  for (const std::int64_t position : numbers.to_int64s()) {
    if (position < 0 || position >= std::ssize(output.labels)) {
      fail(ErrorKind::BadData, "output '{}' names label {}, but has {} labels", output.name, position,
           output.labels.size());
    }
    labels.push_back(output.labels[static_cast<std::size_t>(position)]);
  }
  return Tensor::from_strings(numbers.shape(), std::move(labels));
}

Shape shape_for(const ir::Output& output, std::optional<std::int64_t> documents) {
  Shape shape = output.shape;
  if (documents && shape.empty()) return {*documents};
  if (documents) shape.front() *= *documents;
  return shape;
}

}  // namespace onnx2expr::eval
