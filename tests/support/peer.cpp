#include "support/peer.hpp"

#include <algorithm>

#include "onnx/load/file.hpp"
#include "tensor/fail.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::testing {

std::vector<Example> examples_of(const ModelCase& model, const RankProfile& profile) {
  std::vector<Example> examples;
  for (const DataSet& set : model.data_sets()) {
    Example& example = examples.emplace_back(std::vector<Tensor>(), set.outputs);
    for (const RankProfile::Input& input : profile.inputs)
      example.inputs.push_back(set.inputs.at(input.onnx));
  }
  return examples;
}

verify::Tolerance tolerance_of(const ModelCase& model) {
  const load::Graph graph = load::load_file(model.path()).graph;
  const double relative = verify::relative_tolerance(graph);
  return {.relative = is_quantized(graph) ? 5e-2 : relative, .absolute = relative / 10};
}

bool is_quantized(const load::Graph& graph) {
  return load::any_node(graph, [](const load::Node& node) {
    return node.op_type.contains("Quantize") || node.op_type.starts_with("QLinear") ||
           node.op_type == "QAttention";
  });
}

std::vector<FeatureValue> feature_values(const RankProfile& profile, std::span<const Tensor> inputs) {
  std::vector<FeatureValue> values;
  for (std::size_t i = 0; i < profile.inputs.size(); ++i) {
    const RankProfile::Input& input = profile.inputs[i];
    const std::vector<double> cells = verify::numbers_of(inputs[i]);
    if (input.features.size() == 1) {
      values.push_back({input.features.front(), input.type, cells});
      continue;
    }
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
      values.push_back({input.features.at(cell), input.type, {cells[cell]}});
    }
  }
  return values;
}

std::vector<std::string> result_functions(const RankProfile& profile) {
  std::vector<std::string> functions;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && !std::ranges::contains(functions, name)) functions.push_back(name);
  };
  for (const RankProfile::Output& output : profile.outputs) add(output.function);
  add(profile.score);
  return functions;
}

std::string output_difference(const RankProfile::Output& output, const std::vector<double>& cells,
                              const Tensor& expected, verify::Tolerance tolerance) {
  const std::vector<double> wanted = verify::numbers_of(expected, output.labels);
  if (cells.size() != wanted.size()) {
    return text("output {} has {} cells, expected {}", output.onnx, cells.size(), wanted.size());
  }
  if (!is_floating(expected.element_type())) tolerance = {};
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    if (!tolerance.allows(cells[cell], wanted[cell])) {
      return text("output {}, cell {}: {}, expected {}", output.onnx, cell, cells[cell], wanted[cell]);
    }
  }
  return "";
}

}  // namespace onnx2expr::testing
