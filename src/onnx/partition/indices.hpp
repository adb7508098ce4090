#pragma once

#include "onnx/load/graph_draft.hpp"

/// An expression reads zeros at an index that is out of range, where ONNX Runtime fails the whole call. An
/// unknown id must not score otherwise because its lookup has moved to a part.
namespace onnx2expr::partition {

class Survey;

/// Whether an expression states the node, and some document may give it an index that is out of range.
bool may_miss(const load::Node& node, const Survey& survey);

/// Whether `add_lookup` takes such a node.
bool is_plain_lookup(const load::Node& node);

/// Adds a Gather that reads a slice of zeros, after the data's last, for each such index.
void add_lookup(load::Node gather, const Survey& survey, load::GraphDraft& draft);

}  // namespace onnx2expr::partition
