#include "subjects.hpp"

#include <cmath>
#include <filesystem>
#include <random>

#include "models/cases.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::bench {
namespace {

Tensor random_weights(const Shape& shape, std::mt19937& random) {
  std::normal_distribution<double> normal(0, 1 / std::sqrt(static_cast<double>(shape.front())));
  std::vector<double> cells(cell_count(shape));
  for (double& cell : cells) cell = normal(random);
  return testing::floats(shape, cells);
}

Subject perceptron(const Shape& widths, const std::string& activation) {
  const auto bytes = [=] {
    std::mt19937 random(1);
    testing::Tensors weights;
    std::string nodes;
    for (std::size_t layer = 1; layer < widths.size(); ++layer) {
      weights[text("w{}", layer)] = random_weights({widths[layer - 1], widths[layer]}, random);
      weights[text("b{}", layer)] = random_weights({widths[layer]}, random);
      nodes += text("z{0} = Gemm(h{1}, w{0}, b{0}) h{0} = {2}(z{0}) ", layer, layer - 1,
                    layer + 1 < widths.size() ? activation : "Sigmoid");
    }
    return testing::model_from_text(
        text("g (float[N,{}] h0) => (h{}) {{ {} }}", widths.front(), widths.size() - 1, nodes), weights);
  };
  return {.name = text("other/{} {}", activation, to_string(widths)), .bytes = bytes};
}

/// Full trees, with the nodes of each numbered as in a heap.
Subject forest(int trees, int depth, int features) {
  const auto bytes = [=] {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    std::map<std::string, std::string> lists;
    const auto add = [&](const std::string& name, const std::string& value) {
      lists[name] += (lists[name].empty() ? "" : ",") + value;
    };
    for (int tree = 0; tree < trees; ++tree) {
      for (int node = 0; node < (2 << depth) - 1; ++node) {
        const bool is_leaf = node >= (1 << depth) - 1;
        add("nodes_treeids", text("{}", tree));
        add("nodes_nodeids", text("{}", node));
        add("nodes_modes", is_leaf ? R"("LEAF")" : R"("BRANCH_LEQ")");
        add("nodes_featureids", text("{}", random() % features));
        add("nodes_values", text("{:.1f}", normal(random)));
        add("nodes_truenodeids", text("{}", is_leaf ? 0 : 2 * node + 1));
        add("nodes_falsenodeids", text("{}", is_leaf ? 0 : 2 * node + 2));
        if (!is_leaf) continue;
        add("target_treeids", text("{}", tree));
        add("target_nodeids", text("{}", node));
        add("target_ids", "0");
        add("target_weights", text("{:.4f}", normal(random)));
      }
    }
    std::string attributes = "n_targets = 1";
    for (const auto& [name, list] : lists) attributes += text(", {} = [{}]", name, list);
    return testing::model_from_text(text(
        "g (float[N,{}] x) => (y) {{ y = ai.onnx.ml.TreeEnsembleRegressor<{}>(x) }}", features, attributes));
  };
  return {.name = text("other/{} trees of depth {}", trees, depth), .bytes = bytes};
}

}  // namespace

std::vector<Subject> folder_subjects(const std::string& folder) {
  std::vector<Subject> subjects;
  if (!std::filesystem::is_directory(folder)) return subjects;
  for (const testing::ModelCase& model : testing::model_cases(folder)) {
    subjects.push_back(
        {.name = "model/" + model.name, .path = model.path(), .options = model.options_with_query()});
  }
  return subjects;
}

std::vector<Subject> other_subjects(const std::vector<Subject>& from_folder) {
  // For models with sequences: each length that an input has, and the one to put in its place.
  const std::map<std::string, std::map<std::int64_t, std::int64_t>> lengths{
      {"model/bert_cross_encoder", {{32, 57}}},
      {"model/bert_cross_encoder_torchscript", {{32, 19}}},
      {"model/colbert_maxsim", {{16, 23}, {64, 101}}},
      {"model/din_attention", {{20, 47}}},
      {"model/gru_session", {{12, 7}}},
      {"model/knrm", {{8, 5}, {40, 71}}}};
  std::vector<Subject> subjects;
  for (Subject subject : from_folder) {
    const auto changes = lengths.find(subject.name);
    if (changes == lengths.end()) continue;
    subject.name.replace(0, subject.name.find('/'), "other");
    for (auto& [input, shape] : subject.options.shapes) {
      if (shape.size() > 1 && changes->second.contains(shape[1])) shape[1] = changes->second.at(shape[1]);
    }
    subjects.push_back(std::move(subject));
  }
  subjects.push_back(perceptron({19, 10, 1}, "Relu"));
  subjects.push_back(perceptron({137, 100, 50, 1}, "Tanh"));
  subjects.push_back(perceptron({450, 910, 170, 1}, "Relu"));
  subjects.push_back(forest(70, 4, 17));
  subjects.push_back(forest(450, 7, 136));
  return subjects;
}

}  // namespace onnx2expr::bench
