#pragma once

#include <optional>

#include "load/model.hpp"

/// On x86 without VNNI, ONNX Runtime's products of uint8 and int8 saturate at 16 bits. One of its rewrites
/// cures that by making the weights unsigned, and writes past a node's inputs if it has no zero point.
namespace onnx2expr::verify {

bool multiplies_bytes(const load::Graph& graph);

/// The graph with a zero point written out for all int8 weights; empty if none lacks one.
std::optional<load::Graph> with_zero_points(const load::Graph& graph);

}  // namespace onnx2expr::verify
