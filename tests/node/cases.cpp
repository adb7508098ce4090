#include "node/cases.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

Tensor read_data(const std::string& name, std::string_view kind, std::size_t position) {
  return load::read_tensor_file(
      text("{}/{}/test_data_set_0/{}_{}.pb", node_tests_folder(), name, kind, position));
}

/// Does as the refusal advises, with the test's own values. False if it asks for no pin.
bool pin_as_advised(const std::string& name, const load::Graph& graph, NodeCase& test) {
  const std::size_t before = test.options.pins.size();
  for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
    const std::string& input = graph.inputs[position].name;
    if (test.refusal.contains(text("--pin '{}=", input)))
      test.options.pins[input] = read_data(name, "input", position);
  }
  return test.options.pins.size() > before;
}

/// The data gives the sizes that the model leaves open.
void give_open_shapes(const std::string& name, const load::Graph& graph, ModelOptions& options) {
  const auto is_open = [](const load::DeclaredSize& declared) { return !declared.size; };
  for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
    const load::ValueInfo& input = graph.inputs[position];
    if (input.element_type && (!input.shape || std::ranges::any_of(*input.shape, is_open))) {
      options.shapes[input.name] = read_data(name, "input", position).shape();
    }
  }
}

void read_values(const std::string& name, const load::Graph& graph, const ir::Program& program,
                 NodeCase& test) {
  for (const ir::Input& input : program.inputs) {
    const auto declared = std::ranges::find(graph.inputs, input.name, &load::ValueInfo::name);
    test.inputs.push_back(read_data(name, "input", declared - graph.inputs.begin()));
  }
  for (std::size_t position = 0; position < graph.outputs.size(); ++position) {
    const ElementType type = test.expected.emplace_back(read_data(name, "output", position)).element_type();
    // Two units in the last place: the reference rounds after each step, and we round once.
    if (type == ElementType::Float16) test.relative = std::max(test.relative, 0x1p-9);
    if (type == ElementType::BFloat16) test.relative = std::max(test.relative, 0x1p-6);
  }
}

}  // namespace

std::vector<std::string> node_test_names(const std::string& suite) {
  const char* filter = std::getenv("ONNX2EXPR_NODE_FILTER");
  std::vector<std::string> names;
  const std::string prefix = suite.empty() ? "" : text("../{}/", suite);
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(node_tests_folder() + "/" + prefix, absent)) {
    std::string name = prefix + entry.path().filename().string();
    if (filter == nullptr || name.contains(filter)) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

bool is_in_scope(const std::string& name) {
  return !std::filesystem::exists(text("{}/{}/out_of_scope", node_tests_folder(), name));
}

NodeCase lower_node_test(const std::string& name) {
  NodeCase test{.model_path = text("{}/{}/model.onnx", node_tests_folder(), name)};
  if (std::ifstream own(text("{}/{}/tolerance", node_tests_folder(), name)); own)
    own >> test.relative >> test.absolute;
  const load::Model model = load::load_file(test.model_path);
  give_open_shapes(name, model.graph, test.options);
  while (!test.program) {
    try {
      test.program = ops::lower(model, test.options);
    } catch (const Error& error) {
      test.refusal = error.what();
      if (!pin_as_advised(name, model.graph, test)) return test;
    }
  }
  test.refusal.clear();
  read_values(name, model.graph, *test.program, test);
  return test;
}

}  // namespace onnx2expr::testing
