#pragma once

#include <random>
#include <set>
#include <string>

#include "onnx/graph/lower.hpp"

/// Whether the leading axis of some inputs is a batch axis: one along which no cells mix.
namespace onnx2expr::graph {

/// Random cells, of which the first `odd_count` are a row that stands out: in turn above the rest, below it,
/// and like it. A shared maximum or minimum then cannot go unseen.
std::vector<double> draw(const ir::Input& input, std::int64_t count, std::int64_t odd_count, int trial,
                         std::mt19937& random);
/// For a string input, the cells pick from its vocabulary.
Tensor as_input(const ir::Input& input, const std::vector<double>& cells);

/// True if the operators alone show it, in a model lowered for one row. It knows only the common layers.
bool is_plainly_row_wise(const load::Graph& graph, const Lowered& one_row,
                         const std::set<std::string>& inputs);

/// Tries a program lowered for two rows: a row's results must not change with its place or its neighbour.
bool keeps_rows_apart(const ir::Program& one_row, const ir::Program& two_rows,
                      const std::set<std::string>& inputs);

}  // namespace onnx2expr::graph
