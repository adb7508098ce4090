#include "rival.hpp"

#include <onnxruntime_cxx_api.h>

#include "onnx/load/file.hpp"

namespace onnx2expr::bench {
namespace {

const Ort::Env& environment() {
  static const Ort::Env kEnvironment(ORT_LOGGING_LEVEL_FATAL, "bench");
  return kEnvironment;
}

Ort::SessionOptions fastest_on_one_thread() {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_ENABLE_ALL).SetIntraOpNumThreads(1);
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  return options;
}

Ort::Value to_value(const Tensor& tensor) {
  const auto type = static_cast<ONNXTensorElementDataType>(load::data_type_of(tensor.element_type()));
  const Shape& shape = tensor.shape();
  Ort::Value value =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(), type);
  if (tensor.element_type() != ElementType::String) {
    std::ranges::copy(tensor.bytes(), static_cast<std::byte*>(value.GetTensorMutableRawData()));
    return value;
  }
  std::size_t cell = 0;
  for (const std::string& string : tensor.cells<std::string>())
    value.FillStringTensorElement(string.c_str(), cell++);
  return value;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace

struct Rival::Session {
  Ort::Session session;
  Ort::RunOptions options{};
  std::vector<std::string> inputs = session.GetInputNames();
  std::vector<std::string> outputs = session.GetOutputNames();
  std::vector<const char*> input_names = pointers_to(inputs);
  std::vector<const char*> output_names = pointers_to(outputs);
};

Rival Rival::from_file(const std::string& path) {
  return Rival(std::make_shared<Session>(Ort::Session(environment(), path.c_str(), fastest_on_one_thread())));
}

Rival Rival::from_bytes(const std::string& bytes) {
  return Rival(std::make_shared<Session>(
      Ort::Session(environment(), bytes.data(), bytes.size(), fastest_on_one_thread())));
}

timing::Repeat Rival::repeat(const std::vector<NamedTensors>& inputs) const {
  const auto sets = std::make_shared<std::vector<std::vector<Ort::Value>>>();
  for (const NamedTensors& tensors : inputs) {
    std::vector<Ort::Value>& values = sets->emplace_back();
    for (const std::string& name : session_->inputs) values.push_back(to_value(tensors.at(name)));
  }
  timing::Repeat repeat = [model = session_, sets, next = std::size_t{0}](std::size_t count) mutable {
    for (; count > 0; --count, next = next + 1 == sets->size() ? 0 : next + 1) {
      model->session.Run(model->options, model->input_names.data(), (*sets)[next].data(),
                         model->inputs.size(), model->output_names.data(), model->outputs.size());
    }
  };
  try {
    repeat(1);
  } catch (const Ort::Exception&) {
    return {};
  }
  return repeat;
}

}  // namespace onnx2expr::bench
