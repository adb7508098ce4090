#include "verify/documents.hpp"

#include <algorithm>
#include <bit>

#include "onnx2expr/tensor_functions.hpp"

namespace onnx2expr::verify {
namespace {

bool is_shared(const ir::Input& input, const Tensor& value) {
  return value.size() == cell_count(input.shape);
}

/// The evaluator answers once if no input varies.
Tensor for_each_document(const Tensor& values, const Shape& shape) {
  if (values.size() == cell_count(shape)) return values.reshaped(shape);
  return tile(values.reshaped({values.size()}), {shape.front()}).reshaped(shape);
}

}  // namespace

std::vector<Tensor> document_at(std::span<const ir::Input> inputs, const io::Documents& documents,
                                std::int64_t position) {
  std::vector<Tensor> values;
  values.reserve(inputs.size());
  for (const ir::Input& input : inputs) {
    const Tensor& all = documents.inputs[values.size()];
    values.push_back(
        io::cells_from(all, is_shared(input, all) ? 0 : position * cell_count(input.shape), input.shape));
  }
  return values;
}

io::Documents as_stored(const ir::Program& program, io::Documents documents) {
  for (std::size_t input = 0; input < program.inputs.size(); ++input) {
    Tensor& values = documents.inputs[input];
    const ir::CellType cell = program.inputs[input].features.front().type().cell();
    if (cell != ir::CellType::BFloat16 || !is_floating(values.element_type())) continue;
    const Tensor floats = values.cast(ElementType::Float);
    Tensor cut(ElementType::BFloat16, values.shape());
    std::ranges::transform(floats.cells<float>(), cut.mutable_cells<std::uint16_t>().begin(),
                           [](float value) { return std::bit_cast<std::uint32_t>(value) >> 16; });
    values = cut.cast(values.element_type());
  }
  return documents;
}

eval::Results evaluate(const ir::Program& program, const eval::Evaluator& evaluator,
                       const io::Documents& documents, int threads) {
  std::vector<Tensor> inputs;
  inputs.reserve(program.inputs.size());
  for (const ir::Input& input : program.inputs) {
    const Tensor& all = documents.inputs[inputs.size()];
    inputs.push_back(
        all.reshaped(is_shared(input, all) ? input.shape : io::stacked(documents.count, input.shape)));
  }
  eval::Results results = evaluator.run(inputs, threads);
  for (std::size_t output = 0; output < results.outputs.size(); ++output) {
    Tensor& values = results.outputs[output];
    values = for_each_document(values, io::stacked(documents.count, program.outputs[output].shape));
  }
  if (program.score) results.scores = for_each_document(results.scores, {documents.count});
  return results;
}

}  // namespace onnx2expr::verify
