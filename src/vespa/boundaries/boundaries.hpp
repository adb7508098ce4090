#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"
#include "vespa/boundaries/extent.hpp"

namespace onnx2expr::vespa {

/// A node that is written as a function of its own.
struct Boundary {
  ir::Expr value;
  /// The model's nodes that the function computes.
  std::vector<std::string> nodes;
  /// Vespa's limits on depth count only the functions that it has not yet resolved. Where a program is too
  /// deep, a result first asks for the ends of its stages, in order.
  bool ends_stage = false;
  bool follows_stage = false;
  /// It has a form that is for C++ alone, and so is written a second time, for Java.
  bool has_two_texts = false;
};

struct ConstantUse {
  ir::Expr value;
  /// A generate's body reads it, which is fast only if it has a name.
  bool needs_name = false;
};

struct Boundaries {
  /// Each follows those that it uses. An output, the score or a match feature is here unless it is a leaf.
  std::vector<Boundary> functions;
  std::vector<ConstantUse> constants;
  /// Most leaves are in forests that FastForest computes exactly, and faster than Vespa's other engines.
  bool wants_fast_forest = false;
};

/// Whether it is a forest that FastForest computes exactly.
bool is_fast_forest(ir::Expr value);

/// Decides what becomes a function, in a program that has been legalized. Throws ErrorKind::Limit if no
/// choice keeps within Vespa's limits.
Boundaries choose_boundaries(const ir::Program& program, ContainerUse container);

}  // namespace onnx2expr::vespa
