#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace onnx2expr {

struct ExplainOptions {
  /// Also tells what each of the optimizer's rules did. That runs the optimizer once more.
  bool rules = false;
  /// The typical length of variable-length inputs, by input or by the model's name for the axis; 32 for
  /// others.
  std::map<std::string, std::int64_t> lengths;
};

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
    /// It serves a branch that skips masked rows. The totals are those of a full document, and leave it out.
    bool needs_padding = false;
    /// Vespa's names for its instructions; or "LLVM", "FastForest" or "onnx()", which run one as a whole.
    std::vector<std::string> instructions;
    double nanoseconds = 0;
    /// Positions in `functions`.
    std::vector<std::size_t> calls;
    /// Its work is done at feed time. Vespa runs it only for a document whose stored fields are not fresh.
    bool is_at_feed = false;
  };

  /// A rule or a pass of the optimizer that changed the program.
  struct Rule {
    std::string stage;
    std::string name;
    /// The values that a rule replaced, or the runs of a pass that changed something.
    std::int64_t count = 0;
    /// For each document, right when it fired; empty where the cost model cannot tell. A rule that only opens
    /// the way for another may save less than nothing.
    std::optional<double> saved;
  };

  std::string name;
  /// As `RankProfile::placement` has it, if a part runs through onnx().
  std::string placement;
  /// Each follows those that it calls. A part that onnx() runs is among them.
  std::vector<Function> functions;
  /// Over the functions that ranking runs.
  double per_document = 0;
  double per_query = 0;
  /// The work that has moved to feed time, as Vespa would do it, and the size of a document's stored fields.
  double at_feed = 0;
  std::int64_t stored_bytes = 0;
  /// The same model through Vespa's `onnx()` feature; 0 for a package, which does not hold the model.
  double onnx_per_document = 0;
  std::int64_t constant_count = 0;
  std::int64_t constant_bytes = 0;
  /// Stage by stage; only with `ExplainOptions::rules`.
  std::optional<std::vector<Rule>> rules;
  /// With the rules, a sentence for each that a cap on rounds or steps cut short.
  std::vector<std::string> caps;

  /// The totals and the costliest functions, and then all functions in order.
  std::string text() const;
  /// One self-contained page, with the graph of functions coloured by cost.
  std::string html() const;
};

}  // namespace onnx2expr
