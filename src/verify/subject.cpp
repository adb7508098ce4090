#include "verify/subject.hpp"

#include <algorithm>

#include "io/data/ragged.hpp"

namespace onnx2expr::verify {

std::map<std::string, Tensor> Subject::model_inputs(const std::vector<Tensor>& document) const {
  std::map<std::string, Tensor> inputs = lowered->fixed_inputs;
  const io::RaggedInputs ragged(shipped->inputs);
  const std::vector<Tensor> values = ragged.model_view(document);
  for (std::size_t position = 0; position < values.size(); ++position) {
    Tensor& value = inputs.emplace(shipped->inputs[position].name, values[position]).first->second;
    const io::RaggedInput* input = ragged.find(position);
    if (input == nullptr) continue;
    const int axis = variable_axis(input->shape);
    const std::int64_t length = value.shape()[static_cast<std::size_t>(axis)];
    const std::int64_t size = input->length.padded_size > 0 ? input->length.padded_size : length;
    for (const graph::SuppliedMask& mask : lowered->masks) {
      if (std::ranges::contains(mask.shape, input->axis()))
        inputs.emplace(mask.name, io::mask_for(mask, std::min(length, size), size));
    }
    if (size != length) value = io::resized(value, axis, size);
  }
  return inputs;
}

}  // namespace onnx2expr::verify
