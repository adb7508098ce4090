#include "verify/segments.hpp"

#include <algorithm>
#include <set>

#include "ops/ops.hpp"

namespace onnx2expr::verify {
namespace {

std::string fed_name(const std::string& value) { return value + " as ONNX Runtime has it"; }

std::vector<std::string> values_to_compare(const Subject& subject) {
  std::set<std::string> read;
  for (const load::Node& node : subject.model->graph.nodes) {
    if (quantizes(node)) read.insert(node.inputs.begin(), node.inputs.end());
  }
  std::vector<std::string> compared;
  for (const expr::Output& output : subject.shipped->outputs) {
    compared.push_back(output.name);
    read.erase(output.name);
  }
  for (const graph::LoweredValue& value : subject.lowered->values) {
    const expr::Output& output = value.output;
    if (read.contains(output.name) && output.value && output.value.uses_features())
      compared.push_back(output.name);
  }
  return compared;
}

}  // namespace

Segments::Segments(const Subject& subject)
    : subject_(subject),
      precision_(precision_of(subject.model->graph)),
      compared_(values_to_compare(subject)),
      runtime_(exposing(subject.model->graph, compared_)) {}

expr::Program Segments::cut_program(const NamedTensors& expected) const {
  load::Graph graph = subject_.model->graph;
  graph.initializers.insert(subject_.lowered->fixed_inputs.begin(), subject_.lowered->fixed_inputs.end());
  graph.inputs.clear();
  for (const auto& [name, value] : expected) {
    if (!graph.initializers.contains(name)) graph.inputs.push_back(declaration_of(name, value));
  }
  graph.outputs.clear();
  for (const std::string& name : compared_) graph.outputs.push_back({.name = name});
  for (load::Node& node : graph.nodes) {
    if (!quantizes(node)) continue;
    for (std::string& input : node.inputs) {
      if (expected.contains(fed_name(input))) input = fed_name(input);
    }
  }
  return ops::lower({.graph = std::move(graph)}, {});
}

bool Segments::agree(const std::vector<Tensor>& document) {
  NamedTensors values = subject_.model_inputs(document);
  const std::vector<Tensor> expected = runtime_.run(values);
  for (std::size_t value = 0; value < expected.size(); ++value)
    values[fed_name(compared_[value])] = expected[value];
  if (!cut_) cut_.emplace(cut_program(values), subject_.forms);
  const std::vector<Tensor> actual = cut_->run(values);
  return std::ranges::equal(actual, expected, [&](const Tensor& got, const Tensor& wanted) {
    return !precision_.first_mismatch(got, wanted);
  });
}

}  // namespace onnx2expr::verify
