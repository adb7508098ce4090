#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/declared.hpp"
#include "ir/program.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/options.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::graph {

class Registry;

/// A tensor of the model's main graph, with its expression.
struct LoweredValue {
  /// The node that computes it. It lives as long as the model.
  const load::Node* node = nullptr;
  /// Under the value's ONNX name, ready to be added to a program's outputs.
  ir::Output output;
};

/// A cell of one of the program's outputs.
struct ScoreCell {
  std::size_t output = 0;
  std::int64_t offset = 0;
};

using SuppliedMask = RankProfile::Mask;

struct Lowered {
  ir::Program program;
  /// What the user should know, such as that an output is left out.
  std::vector<std::string> notes;
  /// The pinned inputs with their ONNX type and shape, and those that have no cells.
  std::map<std::string, Tensor> fixed_inputs;
  std::vector<SuppliedMask> masks;
  /// Each node output that was lowered, in the model's order.
  std::vector<LoweredValue> values;
  /// The same as `program.match_features`, with their ONNX names, types and shapes.
  std::vector<ir::Output> match_features;
  std::optional<ScoreCell> score_cell;
  /// In place of `score_cell`: an expression whose inputs are outputs of `program`.
  std::optional<ir::Program> score_formula;
  /// What `--score` could be, if the program has none.
  std::vector<std::string> score_choices;
};

/// Lowers what the model's outputs need, and nothing else. One error lists every obstacle.
/// With a score chosen, an output that cannot be expressed is left out, with a note.
Lowered lower(const load::Model& model, const ModelOptions& options, const Registry& registry,
              const ir::Declarations& declared = {});

}  // namespace onnx2expr::graph
