#include "verify/onnx_runtime.hpp"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#include "load/file.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "verify/byte_products.hpp"
#include "verify/documents.hpp"

namespace onnx2expr::verify {
namespace {

/// ONNX Runtime computes every intermediate tensor in full, even one that we never need to hold.
struct LimitedAllocator : OrtAllocator {
  static constexpr std::size_t kMostBytes = limits::kCells * sizeof(float);
  static constexpr std::align_val_t kAlignment{64};

  LimitedAllocator() : OrtAllocator{} {
    version = ORT_API_VERSION;
    // ONNX Runtime reports an exception as the node's failure, but would use a null pointer.
    Alloc = [](OrtAllocator*, std::size_t bytes) {
      if (bytes > kMostBytes)
        fail(ErrorKind::Limit, "it needs a tensor of {} bytes; the limit is {}", bytes, kMostBytes);
      return ::operator new(bytes, kAlignment);
    };
    Free = [](OrtAllocator*, void* block) { ::operator delete(block, kAlignment); };
    Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
      return static_cast<const LimitedAllocator*>(self)->memory;
    };
  }

  Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
};

struct Environment {
  Environment() {
    env.DisableTelemetryEvents();
    Ort::ThrowOnError(Ort::GetApi().RegisterAllocator(env, &allocator));
  }

  LimitedAllocator allocator;
  Ort::Env env{ORT_LOGGING_LEVEL_FATAL, "onnx2expr"};
};

/// ONNX Runtime allows one for each process. It is never destroyed, since sessions may outlive `main`.
const Environment& environment() {
  static const auto* const kEnvironment = [] {
    // Microsoft's build would report to Microsoft as it starts.
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    return new Environment;
  }();
  return *kEnvironment;
}

/// Whether ONNX Runtime knows the value when it prepares the graph's nodes.
bool is_constant(const load::Graph& graph, const std::string& value) {
  if (graph.initializers.contains(value)) return !std::ranges::contains(graph.replaceable, value);
  return std::ranges::any_of(graph.nodes, [&](const load::Node& node) {
    return node.op_type == "Constant" && std::ranges::contains(node.outputs, value);
  });
}

/// QLinearWhere reads through a null pointer unless the zero points of its two sides are constants.
void require_constant_zero_points(const load::Graph& graph) {
  for (const load::Node& node : graph.nodes) {
    for (const load::Graph* subgraph : node.subgraphs()) require_constant_zero_points(*subgraph);
    if (node.op_type != "QLinearWhere" || node.inputs.size() < 7) continue;
    if (is_constant(graph, node.inputs[3]) && is_constant(graph, node.inputs[6])) continue;
    fail(ErrorKind::Unsupported,
         "node '{}' has a zero point that is no constant, which would end the process", node.name);
  }
}

Ort::Session open_session(const load::Model& model) {
  require_constant_zero_points(model.graph);
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(1).DisableMemPattern();
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.AddConfigEntry("session.use_env_allocators", "1");
  if (multiplies_bytes(model.graph)) {
    // The cure for saturation is one of the extended rewrites.
    options.SetGraphOptimizationLevel(ORT_ENABLE_EXTENDED).AddConfigEntry("session.x64quantprecision", "1");
    // Folding would run nodes past our allocator's limit, and before any division has been checked.
    options.AddConfigEntry("optimization.disable_specified_optimizers", "ConstantFolding");
    // Fusing would make new products, which may lack a zero point.
    options.AddConfigEntry("session.disable_quant_qdq", "1");
    if (const std::optional<load::Graph> completed = with_zero_points(model.graph)) {
      const std::string bytes = load::serialize(*completed);
      return {environment().env, bytes.data(), bytes.size(), options};
    }
  }
  if (model.bytes) return {environment().env, model.bytes->data(), model.bytes->size(), options};
  return {environment().env, model.path.c_str(), options};
}

[[noreturn]] void report(ErrorKind kind, const Ort::Exception& error) {
  const std::string_view message = error.what();
  fail(kind, "{}", message.substr(0, message.find('\n')));
}

Ort::Value to_value(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const auto type = static_cast<ONNXTensorElementDataType>(load::data_type_of(tensor.element_type()));
  if (tensor.element_type() != ElementType::String && tensor.size() > 0) {
    return Ort::Value::CreateTensor(environment().allocator.memory,
                                    const_cast<std::byte*>(tensor.bytes().data()), tensor.bytes().size(),
                                    shape.data(), shape.size(), type);
  }
  Ort::Value value =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(), type);
  for (std::size_t cell = 0; std::cmp_less(cell, tensor.size()); ++cell) {
    const std::string& string = tensor.cells<std::string>()[cell];
    std::ranges::copy(string, value.GetResizedStringTensorElementBuffer(cell, string.size()));
  }
  return value;
}

Tensor to_tensor(Ort::Value value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const ElementType type = load::element_type_numbered(info.GetElementType());
  if (type == ElementType::String) {
    std::vector<std::string> strings(info.GetElementCount());
    for (std::size_t cell = 0; cell < strings.size(); ++cell)
      strings[cell] = value.GetStringTensorElement(cell);
    return Tensor::from_strings(info.GetShape(), std::move(strings));
  }
  // A copy, since an output may be an input or an initializer that ONNX Runtime passes through.
  Tensor tensor(type, info.GetShape());
  copy_cells(Tensor::borrow(type, tensor.shape(), value.GetTensorRawData()), tensor, 0);
  return tensor;
}

/// For each of a ZipMap's keys in sorted order, as ONNX Runtime's maps hold them, its class.
template <class Label>
std::vector<std::size_t> sorted_positions(const std::vector<Label>& labels) {
  std::vector<std::size_t> positions(labels.size());
  for (std::size_t position = 0; position < labels.size(); ++position) positions[position] = position;
  std::ranges::sort(positions, {}, [&](std::size_t position) -> const Label& { return labels[position]; });
  return positions;
}

std::vector<std::size_t> zip_map_classes(const load::Graph& graph, std::string value) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->outputs.size() != 1 || node->outputs.front() != value) continue;
    if (node->op_type == "Identity") value = node->inputs.front();
    if (node->op_type != "ZipMap") continue;
    const auto strings = node->attribute<std::vector<std::string>>("classlabels_strings");
    if (!strings.empty()) return sorted_positions(strings);
    return sorted_positions(node->attribute<std::vector<std::int64_t>>("classlabels_int64s"));
  }
  return {};
}

Tensor from_zip_map(const Ort::Value& maps, const std::vector<std::size_t>& classes) {
  const Ort::AllocatorWithDefaultOptions allocator;
  const std::size_t documents = maps.GetCount();
  Tensor table(ElementType::Float, {static_cast<std::int64_t>(documents), std::ssize(classes)});
  for (std::size_t document = 0; document < documents; ++document) {
    const Tensor values =
        to_tensor(maps.GetValue(static_cast<int>(document), allocator).GetValue(1, allocator));
    if (values.size() != std::ssize(classes)) fail(ErrorKind::BadModel, "a ZipMap has the same label twice");
    for (std::size_t key = 0; key < classes.size(); ++key) {
      table.mutable_cells<float>()[(document * classes.size()) + classes[key]] = values.cells<float>()[key];
    }
  }
  return table;
}

}  // namespace

struct OnnxRuntime::Session {
  Ort::Session session;
  std::vector<std::string> outputs;
  /// For each output; empty unless it comes from a ZipMap.
  std::vector<std::vector<std::size_t>> classes;
};

OnnxRuntime::OnnxRuntime(const load::Model& model, const std::vector<std::string>& outputs) try
    : session_(std::make_shared<Session>(open_session(model))) {
  for (const load::ValueInfo& output : model.graph.outputs) {
    if (!outputs.empty() && !std::ranges::contains(outputs, output.name)) continue;
    session_->outputs.push_back(output.name);
    session_->classes.push_back(output.element_type ? std::vector<std::size_t>()
                                                    : zip_map_classes(model.graph, output.name));
  }
} catch (const Ort::Exception& error) {
  report(ErrorKind::Unsupported, error);
}

std::vector<Tensor> OnnxRuntime::run(const std::map<std::string, Tensor>& inputs) const try {
  std::vector<const char*> input_names;
  std::vector<Ort::Value> values;
  for (const auto& [name, tensor] : inputs) {
    input_names.push_back(name.c_str());
    values.push_back(to_value(tensor));
  }
  std::vector<const char*> output_names;
  for (const std::string& name : session_->outputs) output_names.push_back(name.c_str());

  std::vector<Tensor> outputs;
  for (Ort::Value& value : session_->session.Run(Ort::RunOptions(nullptr), input_names.data(), values.data(),
                                                 values.size(), output_names.data(), output_names.size())) {
    const std::vector<std::size_t>& classes = session_->classes[outputs.size()];
    if (classes.empty() && (value == nullptr || !value.HasValue() || !value.IsTensor())) {
      fail(ErrorKind::Unsupported, "output '{}' is not a tensor", session_->outputs[outputs.size()]);
    }
    outputs.push_back(classes.empty() ? to_tensor(std::move(value)) : from_zip_map(value, classes));
  }
  return outputs;
} catch (const Ort::Exception& error) {
  report(ErrorKind::BadData, error);
}

std::string OnnxRuntime::name() { return "ONNX Runtime " + Ort::GetVersionString(); }

}  // namespace onnx2expr::verify
