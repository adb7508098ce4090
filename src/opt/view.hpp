#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// The parts of a View node, for a rule to change.
struct View {
  Expr source;
  Type type;
  /// For each dimension of the source, a whole number in range, computed from the dimensions of `type`.
  std::vector<Expr> indices;
};

/// A rename and a peek at numbers are views too.
std::optional<View> as_view(Expr value);

/// The row-major position, among the cells of the source, that each cell of the view reads.
Expr offset_of(const View& view);

/// The indices, each with the name of its dimension in the source.
ir::Address address_of(const View& view);

inline Expr as_node(const View& view) { return ir::view(view.type, view.source, view.indices); }
/// A peek and a rename where those can say it, and else a View with the simplest formulas.
Expr simplest_form(View view);

/// What the view makes of an operand that has some of its source's dimensions. Any others stay as they are.
Expr part_of_view(const View& view, Expr operand);

/// The cells from `start` on, in the same order, as another type.
Expr reshape(Expr value, const Type& type, std::int64_t start = 0);

struct Loop {
  std::int64_t size = 1;
  std::int64_t stride = 0;
};

/// A view's walk over the cells of its source as nested loops, outermost first, with neighbours merged.
struct Walk {
  std::int64_t start = 0;
  std::vector<Loop> loops;

  /// Vespa copies nothing for such a view.
  bool is_contiguous() const { return loops.empty() || (loops.size() == 1 && loops[0].stride == 1); }
};

std::optional<Walk> walk_of(const View& view);

}  // namespace onnx2expr::opt
