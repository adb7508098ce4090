#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx/graph/lower.hpp"

namespace onnx2expr::graph {

/// The output that `--score` names; throws, with the real outputs, if it names none.
const std::string& scored_output(const std::string& score, const load::Graph& graph);

/// The cell that `--score` names, given the output that `scored_output` found.
ScoreCell chosen_score(const std::string& score, const std::string& output_name,
                       const std::vector<ir::Output>& outputs);
/// A lone output of one cell, or a binary classifier's positive class.
std::optional<ScoreCell> implied_score(const std::vector<ir::Output>& outputs);
std::vector<std::string> score_choices(const std::vector<ir::Output>& outputs);

ir::Expr cell_of(const ir::Output& output, std::int64_t offset);

}  // namespace onnx2expr::graph
