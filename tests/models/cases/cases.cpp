#include "models/cases.hpp"

#include <simdjson.h>

#include <algorithm>
#include <filesystem>

#include "onnx/load/file.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

namespace fs = std::filesystem;

ModelCase read_case(const fs::path& folder) {
  ModelCase model{.name = folder.filename(), .folder = folder};
  simdjson::dom::parser parser;
  const simdjson::dom::element info = parser.load((folder / "info.json").string());
  for (const auto [input, sizes] : simdjson::dom::object(info["input_shapes"])) {
    Shape& shape = model.options.shapes[std::string(input)];
    for (const std::int64_t size : simdjson::dom::array(sizes)) shape.push_back(size);
  }
  for (const std::string_view input : simdjson::dom::array(info["query_inputs"]))
    model.query_inputs.emplace_back(input);
  model.score_output = std::string_view(info["score_output"]);
  return model;
}

}  // namespace

std::vector<DataSet> ModelCase::data_sets() const {
  const load::Graph graph = load::load_file(path()).graph;
  std::vector<DataSet> sets;
  const auto next_folder = [&] { return text("{}/test_data_set_{}", folder, sets.size()); };
  while (fs::exists(next_folder())) {
    DataSet& set = sets.emplace_back(next_folder());
    for (const load::ValueInfo& input : graph.inputs) {
      const std::string file = text("{}/input_{}.pb", set.folder, set.inputs.size());
      set.inputs.emplace(input.name, load::read_tensor_file(file));
    }
    for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
      set.outputs.push_back(load::read_tensor_file(text("{}/output_{}.pb", set.folder, output)));
    }
  }
  return sets;
}

ModelOptions ModelCase::options_with_query() const {
  ModelOptions bound = options;
  for (std::size_t input = 0; input < query_inputs.size(); ++input) {
    bound.inputs[query_inputs[input]] = {.feature = text("query(q{})", input)};
  }
  return bound;
}

std::vector<ModelCase> model_cases(const std::string& folder) {
  std::vector<ModelCase> cases;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (fs::exists(entry / "info.json")) cases.push_back(read_case(entry));
  }
  std::ranges::sort(cases, {}, &ModelCase::name);
  return cases;
}

}  // namespace onnx2expr::testing
