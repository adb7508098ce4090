#include "verify/match_features.hpp"

#include <algorithm>
#include <ranges>

#include "verify/variants.hpp"

namespace onnx2expr::verify {

WithMatchFeatures::WithMatchFeatures(const Subject& subject) : subject_(subject) {
  if (subject.lowered->match_features.empty()) return;
  load::Graph graph = subject.model->graph;
  lowered_ = *subject.lowered;
  shipped_ = *subject.shipped;
  for (const auto& [plain, written] : std::views::zip(lowered_.match_features, shipped_.match_features)) {
    if (std::ranges::contains(graph.outputs, plain.name, &load::ValueInfo::name)) continue;
    graph.outputs.push_back({.name = plain.name});
    lowered_.program.outputs.push_back(plain);
    shipped_.outputs.push_back(plain);
    shipped_.outputs.back().value = written.value;
  }
  model_ = model_of(std::move(graph));
  subject_.model = &model_;
  subject_.lowered = &lowered_;
  subject_.shipped = &shipped_;
  subject_.evaluator = &evaluator_.emplace(shipped_);
}

}  // namespace onnx2expr::verify
