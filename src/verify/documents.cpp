#include "verify/documents.hpp"

#include <algorithm>
#include <bit>

namespace onnx2expr::verify {
namespace {

bool has_batch_axis(const Shape& shape) { return !shape.empty() && shape.front() == 1; }

bool is_shared(const expr::Input& input, const Tensor& value) {
  return value.size() == cell_count(input.shape);
}

/// The evaluator answers once if no input varies.
Tensor for_each_document(const Tensor& values, const Shape& shape) {
  if (values.size() == cell_count(shape)) return values.reshaped(shape);
  Tensor repeated(values.element_type(), shape);
  for (std::int64_t first = 0; first < repeated.size(); first += values.size())
    copy_cells(values, repeated, first);
  return repeated;
}

}  // namespace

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
  return stacked(count, has_batch_axis(shape) ? Shape(shape.begin() + 1, shape.end()) : shape);
}

std::vector<Tensor> document_at(std::span<const expr::Input> inputs, const Documents& documents,
                                std::int64_t position) {
  std::vector<Tensor> values;
  values.reserve(inputs.size());
  for (const expr::Input& input : inputs) {
    const Tensor& all = documents.inputs[values.size()];
    values.push_back(
        cells_from(all, is_shared(input, all) ? 0 : position * cell_count(input.shape), input.shape));
  }
  return values;
}

Documents as_stored(const expr::Program& program, Documents documents) {
  for (std::size_t input = 0; input < program.inputs.size(); ++input) {
    Tensor& values = documents.inputs[input];
    const expr::CellType cell = program.inputs[input].features.front().type().cell();
    if (cell != expr::CellType::BFloat16 || !is_floating(values.element_type())) continue;
    const Tensor floats = values.cast(ElementType::Float);
    Tensor cut(ElementType::BFloat16, values.shape());
    std::ranges::transform(floats.cells<float>(), cut.mutable_cells<std::uint16_t>().begin(),
                           [](float value) { return std::bit_cast<std::uint32_t>(value) >> 16; });
    values = cut.cast(values.element_type());
  }
  return documents;
}

eval::Results evaluate(const expr::Program& program, const eval::Evaluator& evaluator,
                       const Documents& documents, int threads) {
  std::vector<Tensor> inputs;
  inputs.reserve(program.inputs.size());
  for (const expr::Input& input : program.inputs) {
    const Tensor& all = documents.inputs[inputs.size()];
    inputs.push_back(
        all.reshaped(is_shared(input, all) ? input.shape : stacked(documents.count, input.shape)));
  }
  eval::Results results = evaluator.run(inputs, threads);
  for (std::size_t output = 0; output < results.outputs.size(); ++output) {
    Tensor& values = results.outputs[output];
    values = for_each_document(values, stacked(documents.count, program.outputs[output].shape));
  }
  if (program.score) results.scores = for_each_document(results.scores, {documents.count});
  return results;
}

}  // namespace onnx2expr::verify
