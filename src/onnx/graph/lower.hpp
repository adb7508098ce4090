#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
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
  /// The node that computes it, which lives as long as the model; null for an input.
  const load::Node* node = nullptr;
  /// Under the value's ONNX name, ready to be added to a program's outputs.
  ir::Output output;
  /// The expression has every bit, which that of a 64-bit integer may not.
  bool is_exact = true;
};

/// What ONNX Runtime knows of a tensor before it runs the model.
struct Description {
  ElementType element_type = ElementType::Float;
  /// Empty if it may depend on the data.
  std::optional<Shape> shape;
};
using Descriptions = std::map<std::string, Description>;
/// Describes the tensors that the nodes of a graph compute.
using Describe = std::function<Descriptions(const load::Graph&)>;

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
  std::vector<LoweredValue> inputs;
  /// The nodes that the results need, and that no expression can state. A feature that is no input stands in
  /// for each of their outputs that has a fixed shape, until `partition::cut` gives the nodes to onnx().
  std::set<const load::Node*> opaque_nodes;
  /// Only with opaque nodes.
  Descriptions descriptions;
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
/// With `describe`, a node that cannot be expressed is opaque, and no obstacle.
Lowered lower(const load::Model& model, const ModelOptions& options, const Registry& registry,
              const ir::Declarations& declared = {}, const Describe& describe = {});

}  // namespace onnx2expr::graph
