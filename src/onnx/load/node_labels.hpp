#pragma once

#include <string>
#include <unordered_map>

#include "onnx/load/model.hpp"

namespace onnx2expr::load {

/// A short label for each node, by its name: "layer/step", or the step alone where no layer is known.
/// The layer is the shortest end of its path that no other layer has. In a model of several blocks,
/// "/bert/encoder/layer.0/attention/query/MatMul" gives "layer.0/attention/query/MatMul".
std::unordered_map<std::string, std::string> node_labels(const Graph& graph);

}  // namespace onnx2expr::load
