#include "onnx/load/model.hpp"

namespace onnx2expr::load {

std::vector<const Graph*> Node::subgraphs() const {
  std::vector<const Graph*> graphs;
  for (const auto& [attribute_name, value] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value)) graphs.push_back(graph->get());
  }
  return graphs;
}

}  // namespace onnx2expr::load
