#include "verify/variants.hpp"

#include "onnx/load/file.hpp"
#include "onnx/load/graph_draft.hpp"
#include "package/emit.hpp"
#include "package/read_back.hpp"

namespace onnx2expr::verify {

load::ValueInfo declaration_of(const std::string& name, const Tensor& value) {
  return load::declaration_of(name, value.element_type(), value.shape());
}

load::Model model_of(load::Graph graph) {
  load::Graph written = graph;
  // ONNX Runtime shares buffers between sizes of one symbol, and fails if they differ.
  for (load::ValueInfo& input : written.inputs) {
    if (!input.shape) continue;
    for (load::DeclaredSize& size : *input.shape) size.symbol.clear();
  }
  auto bytes = std::make_shared<const std::string>(load::serialize(written));
  return {.bytes = std::move(bytes), .graph = std::move(graph)};
}

NamedTensors values_in(load::Graph graph, const std::vector<std::string>& names, NamedTensors inputs) {
  if (names.empty()) return inputs;
  graph.outputs.clear();
  for (const std::string& name : names) graph.outputs.push_back({.name = name});
  const std::vector<Tensor> results = OnnxRuntime(model_of(std::move(graph))).run(inputs);
  for (std::size_t result = 0; result < results.size(); ++result) inputs[names[result]] = results[result];
  return inputs;
}

Variant::Variant(const ir::Program& plain, const opt::Target* target)
    : program_(package::read_back(
          package::emit(target != nullptr ? opt::optimize(plain, *target) : plain, {}).profile)),
      evaluator_(program_) {}

std::vector<Tensor> Variant::run(const NamedTensors& values) const {
  std::vector<Tensor> inputs;
  inputs.reserve(program_.inputs.size());
  for (const ir::Input& input : program_.inputs) inputs.push_back(values.at(input.name));
  return evaluator_.run(inputs).outputs;
}

}  // namespace onnx2expr::verify
