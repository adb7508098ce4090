#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx/graph/variable/sources.hpp"

namespace onnx2expr::graph {

/// Adds the unbound inputs that prove to be masks, and gives a note for each. A name cannot tell whether 1
/// means a real row or padding, so the model is tried: with a mask, it ignores what the padding holds.
/// `lower` gives the program for options with fixed shapes.
std::vector<std::string> find_masks(const load::Graph& graph, const ModelOptions& options,
                                    const std::function<ir::Program(const ModelOptions&)>& lower,
                                    RowSources& sources);

}  // namespace onnx2expr::graph
