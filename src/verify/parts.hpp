#pragma once

#include "eval/evaluator.hpp"
#include "onnx/graph/lower.hpp"

/// Runs the parts that go to Vespa's onnx() feature, with ONNX Runtime set up as Vespa has it.
namespace onnx2expr::verify {

/// For the evaluator. A model is loaded when it first runs. Where ONNX Runtime rejects a document, a content
/// node gives zeros. The container fails the query, and there each result is NaN.
eval::CallLoader part_loader(bool is_in_container);

/// A `graph::Describe`. Throws ErrorKind::Unsupported if ONNX Runtime cannot load the graph.
graph::Descriptions describe(const load::Graph& graph);

/// Vespa runs each part on zeros, without rewrites and with them, and deploys none that fails. Throws
/// ErrorKind::Unsupported for such a one.
void require_dry_runs(const ir::Program& program);

/// Whether two programs for a graph agree on a few documents. ONNX Runtime departs from ONNX in places, which
/// a comparison of a part with ONNX Runtime cannot show.
bool agree(const ir::Program& with_parts, const ir::Program& other, const load::Graph& graph);

}  // namespace onnx2expr::verify
