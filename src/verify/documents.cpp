#include "verify/documents.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "io/data/mapped_values.hpp"
#include "io/data/ragged.hpp"
#include "onnx2expr/tensor_functions.hpp"

namespace onnx2expr::verify {
namespace {

bool is_shared(const ir::Input& input, const Tensor& value) {
  return value.size() == cell_count(io::document_shape(input.shape));
}

/// The evaluator answers once if no input varies.
Tensor for_each_document(const Tensor& values, const Shape& shape) {
  if (values.size() == cell_count(shape)) return values.reshaped(shape);
  return tile(values.reshaped({values.size()}), {shape.front()}).reshaped(shape);
}

/// Vespa holds these already, but a model of narrower floats gets them rounded, and so must the program.
Tensor as_model_rounds(const ir::Input& input, const Tensor& values) {
  const ir::Type& type = input.features.front().type();
  if (!is_floating(input.element_type) || input.element_type == ElementType::Double ||
      input.element_type == ir::element_type(ir::decay(type.cell())))
    return values;
  std::vector<Tensor> rounded;
  for (const Tensor& rows : values.cells<Tensor>())
    rounded.push_back(io::stored_rows(type, rows.cast(input.element_type)).labelled_as(rows));
  return Tensor::from_tensors(std::move(rounded));
}

}  // namespace

std::vector<Tensor> document_at(std::span<const ir::Input> inputs, const io::Documents& documents,
                                std::int64_t position) {
  std::vector<Tensor> values;
  values.reserve(inputs.size());
  for (const ir::Input& input : inputs) {
    const Tensor& all = documents.inputs[values.size()];
    const Shape shape = io::document_shape(input.shape);
    values.push_back(io::cells_from(all, is_shared(input, all) ? 0 : position * cell_count(shape), shape));
  }
  return values;
}

NamedTensors as_given(const ir::Program& program, const io::Documents& documents, std::int64_t most) {
  const io::RaggedInputs ragged(program.inputs);
  const std::int64_t count = std::min(documents.count, most);
  std::vector<std::vector<Tensor>> views;
  for (std::int64_t document = 0; !ragged.axes().empty() && document < count; ++document)
    views.push_back(ragged.model_view(document_at(program.inputs, documents, document)));
  NamedTensors given;
  for (std::size_t position = 0; position < program.inputs.size(); ++position) {
    const ir::Input& input = program.inputs[position];
    const Tensor& all = documents.inputs[position];
    if (ragged.find(position) == nullptr) {
      Tensor copy(all.element_type(),
                  io::batched(std::min(all.size() / cell_count(input.shape), count), input.shape));
      io::copy_cells(all, 0, copy.size(), copy, 0);
      given.emplace(input.name, copy);
    } else if (count == 1) {
      given.emplace(input.name, views.front()[position]);
    } else {
      std::vector<Tensor> values;
      for (const std::vector<Tensor>& view : views) {
        const Shape& shape = view[position].shape();
        values.push_back(
            view[position].reshaped({shape.begin() + (input.shape.front() == 1 ? 1 : 0), shape.end()}));
      }
      given.emplace(input.name, Tensor::from_tensors(std::move(values)));
    }
  }
  return given;
}

io::Documents as_stored(const ir::Program& program, io::Documents documents) {
  for (std::size_t input = 0; input < program.inputs.size(); ++input) {
    Tensor& values = documents.inputs[input];
    if (values.element_type() == ElementType::Ragged) {
      values = as_model_rounds(program.inputs[input], values);
      continue;
    }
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
    if (all.element_type() == ElementType::Ragged) {
      inputs.push_back(all.reshaped({all.size()}));
      continue;
    }
    inputs.push_back(
        all.reshaped(is_shared(input, all) ? input.shape : io::stacked(documents.count, input.shape)));
  }
  eval::Results results = evaluator.run(inputs, threads);
  for (std::size_t output = 0; output < results.outputs.size(); ++output) {
    Tensor& values = results.outputs[output];
    values = for_each_document(
        values, io::stacked(documents.count, io::document_shape(program.outputs[output].shape)));
  }
  if (program.score) results.scores = for_each_document(results.scores, {documents.count});
  return results;
}

}  // namespace onnx2expr::verify
