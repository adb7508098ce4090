#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::vespa {

struct FunctionEstimate {
  /// Vespa's names for its instructions, in order; or the one engine that runs it as a whole.
  std::vector<std::string> instructions;
  double nanoseconds = 0;
  /// The positions of the functions that it calls.
  std::vector<std::size_t> calls;
  /// Those of them that only a document with padding needs. The time is that of a full document.
  std::vector<std::size_t> shortcuts;
};

/// In FastForest, or else as machine code.
double cost_of_forest(ir::Expr forest, bool is_scanned);

/// Parsed functions with the products, views and forests that Vespa finds in them, for an estimate.
std::vector<ir::Expr> as_recognized(std::span<const ir::Expr> functions);

/// One run of each function of a profile.
std::vector<FunctionEstimate> estimate_functions(std::span<const ir::Expr> functions, const Engine& engine,
                                                 bool uses_fast_forest);

}  // namespace onnx2expr::vespa
