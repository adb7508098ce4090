#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "ir/walk.hpp"
#include "onnx/builder/builder.hpp"
#include "onnx/graph/variable/sources.hpp"

namespace onnx2expr::graph {

struct Workspace;

/// The inputs that take rows. Operators get stand-ins for what Vespa holds only as labels: the length of an
/// axis, its positions, and the keys of a set.
class RowInputs {
 public:
  RowInputs(const RowSources& sources, Workspace& workspace);

  bool has_rows(const std::string& input) const { return sources_.rows.contains(input); }
  bool is_mask(const std::string& input) const { return sources_.masks.contains(input); }

  /// Gives the input its feature, and returns its value.
  Value bind_rows(ir::Input& input);
  Value bind_mask(const std::string& input, ElementType type);

  /// For each of the roots and what it reads, the same with Vespa's own expressions in place of the
  /// stand-ins. A root is NaN for rows that the model has no result for. Completes the program's inputs.
  ir::Images realize(std::span<const Expr> roots);

 private:
  Expr feature_of(const RowSource& source) const;
  /// The first that has this variable size.
  const RowSource& source_of(std::int64_t size) const;
  Value padded_rows(const RowSource& source, ElementType type);
  /// A scalar that is 1 where the rows of the axis suit the model; empty if all do.
  Expr condition_for(std::int64_t size, const VariableLength& length);

  const RowSources& sources_;
  Workspace& workspace_;
};

}  // namespace onnx2expr::graph
