#pragma once

#include <functional>

#include "onnx/graph/lower.hpp"

namespace onnx2expr {

using Lower = std::function<graph::Lowered(const ModelOptions&)>;

/// Lowers a model whose score may be a ranking expression over its outputs. `lower` takes only one cell as
/// the score.
graph::Lowered lower_with_formula(const load::Graph& graph, ModelOptions options, const Lower& lower);

}  // namespace onnx2expr
