#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "differential/recipes.hpp"
#include "onnx2expr/options.hpp"
#include "support/onnx_text.hpp"

namespace onnx2expr::testing {

/// ONNX Runtime runs each node by itself as it is drawn, so its own rewrites play no part in the reference.
struct RandomGraph {
  int opset = 0;
  /// In ONNX's text syntax.
  std::vector<std::string> nodes;
  Tensors inputs;
  Tensors constants;
  std::vector<Wire> outputs;
  ModelOptions options;

  std::string model() const;
  /// The model's text, with every input and constant.
  std::string description() const;
  /// Checks the shipped program, both at -O0 and optimized.
  void check_outputs() const;
};

const std::vector<Recipe>& all_recipes();

/// Seeds take the recipes in turn for their first node. The graph is empty if ONNX Runtime accepts no such
/// node.
RandomGraph random_graph(std::uint64_t seed, int most_nodes = 11);
/// A ranker over features that nobody has normalized, with awkward weights. ONNX Runtime's values for it may
/// have no right digit.
RandomGraph raw_graph(std::uint64_t seed);
/// So many for each recipe, unless DIFFERENTIAL_GRAPHS gives their number. DIFFERENTIAL_SEED is the first.
std::vector<std::uint64_t> seeds_to_run(std::uint64_t rounds);

}  // namespace onnx2expr::testing
