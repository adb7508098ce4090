#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnx2expr {

/// Where a program's time goes in Vespa's C++ engine, by the cost model. Times are nanoseconds.
struct Explanation {
  struct Function {
    std::string name;
    /// The model's nodes that it computes.
    std::vector<std::string> nodes;
    /// It reads no document, so Vespa runs it once for each query.
    bool is_per_query = false;
    /// Ranking runs it. The rest serve other outputs, and run only when those are asked for.
    bool is_scored = true;
    /// Vespa's names for its instructions; or "LLVM" or "FastForest", which run a function as a whole.
    std::vector<std::string> instructions;
    double nanoseconds = 0;
    /// Positions in `functions`.
    std::vector<std::size_t> calls;
  };

  std::string name;
  /// Each follows those that it calls.
  std::vector<Function> functions;
  /// Over the functions that ranking runs.
  double per_document = 0;
  double per_query = 0;
  /// The same model through Vespa's `onnx()` feature.
  double onnx_per_document = 0;
  std::int64_t constant_count = 0;
  std::int64_t constant_bytes = 0;

  std::string text() const;
  /// One self-contained page, with the graph of functions coloured by cost.
  std::string html() const;
};

}  // namespace onnx2expr
