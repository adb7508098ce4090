#pragma once

#include <string>

#include "onnx/load/graph_draft.hpp"

/// Nodes as a part holds them, so that its values depend neither on the processor nor on the release of ONNX
/// Runtime.
namespace onnx2expr::partition {

class Survey;

/// The newest that the ONNX Runtime of Vespa 8.700 knows.
inline constexpr int kNewestOpset = 23;

/// Why the node has no such form; empty if it has. The survey need only know the values up to the node.
std::string obstacle_in(const load::Node& node, const Survey& survey);

/// A part computes float16 values in floats, as ONNX Runtime on a CPU is meant to.
ElementType widened(ElementType type);
Tensor widened(const Tensor& tensor);

/// For a node that has no obstacle.
void add_stable_form(load::Node node, const Survey& survey, load::GraphDraft& draft);

}  // namespace onnx2expr::partition
