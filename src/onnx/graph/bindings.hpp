#pragma once

#include "ir/declared.hpp"
#include "onnx/graph/input_shapes.hpp"
#include "onnx/graph/lazy_graph.hpp"
#include "onnx/graph/variable/row_inputs.hpp"

namespace onnx2expr::graph {

/// Gives each of the graph's inputs its value among the operations, and adds those that Vespa supplies to the
/// program.
void bind_inputs(const load::Graph& graph, const ModelOptions& options, const InputShapes& shapes,
                 const ir::Declarations& declarations, RowInputs& rows, LazyGraph& operations);

/// Works out the valid values of the program's inputs, and refuses a binding whose cells would change them.
void check_input_values(Workspace& workspace, std::span<const Expr> roots);

/// The cells that Vespa's onnx() uses for the type.
ir::CellType vespa_cells(ElementType type);

}  // namespace onnx2expr::graph
