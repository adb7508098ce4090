#include "model.hpp"

#include <algorithm>
#include <ranges>

#include "confinement.hpp"

namespace onnx2expr::verify::runner {
namespace {

Ort::SessionOptions options_for(const Loading& loading) {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(1);
  options.DisableMemPattern().DisableCpuMemArena().SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  if (loading.rewrites == Rewrites::Basic) options.SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
  if (loading.rewrites == Rewrites::All) options.SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  if (loading.rewrites == Rewrites::ForBytes) {
    // On x86 without VNNI, products of uint8 and int8 saturate at 16 bits. The cure is an extended rewrite.
    options.SetGraphOptimizationLevel(ORT_ENABLE_EXTENDED).AddConfigEntry("session.x64quantprecision", "1");
    // Fusing would turn the model's float operators into integer ones, which round differently.
    options.AddConfigEntry("session.disable_quant_qdq", "1");
  }
  return options;
}

Ort::Value get_tensor(Reader& message) {
  const auto type = static_cast<ONNXTensorElementDataType>(message.get<int>());
  const std::vector<std::int64_t> shape = message.get_numbers();
  Ort::Value value =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(), type);
  if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    std::ranges::copy(message.get_text(), static_cast<char*>(value.GetTensorMutableRawData()));
    return value;
  }
  const std::size_t cells = value.GetTensorTypeAndShapeInfo().GetElementCount();
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const std::string_view string = message.get_text();
    std::ranges::copy(string, value.GetResizedStringTensorElementBuffer(cell, string.size()));
  }
  return value;
}

void put_tensor(Writer& message, const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  message.put<int>(info.GetElementType());
  message.put_numbers(info.GetShape());
  if (info.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    message.put_text({static_cast<const char*>(value.GetTensorRawData()), value.GetTensorSizeInBytes()});
    return;
  }
  for (std::size_t cell = 0; cell < info.GetElementCount(); ++cell)
    message.put_text(value.GetStringTensorElement(cell));
}

Ort::Value table_of(const Ort::Value& maps, const std::vector<std::int64_t>& classes) {
  const Ort::AllocatorWithDefaultOptions allocator;
  const std::array<std::int64_t, 2> shape{static_cast<std::int64_t>(maps.GetCount()), std::ssize(classes)};
  Ort::Value table = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
  for (int row = 0; row < shape[0]; ++row) {
    const Ort::Value values = maps.GetValue(row, allocator).GetValue(1, allocator);
    if (values.GetTensorTypeAndShapeInfo().GetElementCount() != classes.size())
      throw std::runtime_error("a ZipMap has the same label twice");
    for (std::size_t key = 0; key < classes.size(); ++key)
      table.GetTensorMutableData<float>()[(row * shape[1]) + classes[key]] =
          values.GetTensorData<float>()[key];
  }
  return table;
}

}  // namespace

std::string reason_of(const std::exception& error) {
  const std::string_view message = error.what();
  // ONNX Runtime passes on only the text of an exception.
  if (message.ends_with(std::bad_alloc().what())) exit_out_of_memory();
  const std::string_view line = message.substr(0, message.find('\n'));
  return std::string(line.empty() ? "ONNX Runtime gives no reason" : line);
}

Model::Model(const Ort::Env& environment, Reader loading, const std::string& source) {
  const auto how = loading.get<Loading>();
  session_ = how.is_path ? Ort::Session(environment, source.c_str(), options_for(how))
                         : Ort::Session(environment, source.data(), source.size(), options_for(how));
  while (!loading.is_done()) outputs_.push_back({std::string(loading.get_text()), loading.get_numbers()});
  for (const Output& output : outputs_) output_names_.push_back(output.name.c_str());
}

Writer Model::describe() const {
  Writer reply;
  const auto add = [&](const std::string& name, const Ort::TypeInfo& type) {
    if (type.GetONNXType() != ONNX_TYPE_TENSOR) return;
    const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
    reply.put_text(name);
    reply.put<int>(tensor.GetElementType());
    reply.put(tensor.HasShape());
    reply.put_numbers(tensor.GetShape());
  };
  for (const auto& [position, name] : std::views::enumerate(session_.GetInputNames()))
    add(name, session_.GetInputTypeInfo(position));
  for (const auto& [position, name] : std::views::enumerate(session_.GetOutputNames()))
    add(name, session_.GetOutputTypeInfo(position));
  return reply;
}

void Model::run(Reader document, Writer& reply) try {
  std::vector<std::string> names;
  std::vector<Ort::Value> inputs;
  while (!document.is_done()) {
    names.emplace_back(document.get_text());
    inputs.push_back(get_tensor(document));
  }
  std::vector<const char*> input_names(names.size());
  std::ranges::transform(names, input_names.begin(), &std::string::c_str);
  const std::vector<Ort::Value> values =
      session_.Run(Ort::RunOptions(nullptr), input_names.data(), inputs.data(), inputs.size(),
                   output_names_.data(), output_names_.size());
  reply.put_text("");
  for (std::size_t position = 0; position < values.size(); ++position) {
    const Output& output = outputs_[position];
    const Ort::Value& value = values[position];
    if (!output.classes.empty()) {
      put_tensor(reply, table_of(value, output.classes));
    } else if (value != nullptr && value.HasValue() && value.IsTensor()) {
      put_tensor(reply, value);
    } else {
      throw std::runtime_error("output '" + output.name + "' is not a tensor");
    }
  }
} catch (const std::exception& error) {
  reply.clear();
  reply.put_text(reason_of(error));
}

}  // namespace onnx2expr::verify::runner
