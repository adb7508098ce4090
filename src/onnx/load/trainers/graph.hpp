#pragma once

#include <vector>

#include "onnx/load/model.hpp"
#include "onnx/load/trainers/booster.hpp"

namespace onnx2expr::trainers {

/// One for each feature and with its name, or else the one matrix.
std::vector<load::ValueInfo> inputs_of(const Predictor& predictor);

/// An ONNX graph that gives the prediction for one document.
load::Graph graph_of(const Predictor& predictor);

}  // namespace onnx2expr::trainers
