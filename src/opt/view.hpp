#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// Data movement that is known at compile time: each cell is a cell of `source`.
struct View {
  Expr source;
  Type type;
  /// For each dimension of the source, a whole number in range, computed from the dimensions of `type`.
  std::vector<Expr> indices;
};

/// Sees a view in a rename, a peek at numbers, or a generate of one peek.
std::optional<View> as_view(Expr value);

/// The row-major position, among the cells of the source, that each cell of the view reads.
Expr offset_of(const View& view);

/// The indices, each with the name of its dimension in the source.
ir::Address address_of(const View& view);

/// One generate with one peek.
Expr as_generate(const View& view);
/// A peek and a rename where those can say it, and else a generate.
Expr simplest_form(const View& view);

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
