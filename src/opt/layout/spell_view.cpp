#include <algorithm>

#include "opt/forms.hpp"
#include "opt/layout/placed.hpp"

namespace onnx2expr::opt {
namespace {

/// Repeats by doubling, which copies whole blocks.
Expr doubled(Expr value, const std::string& dimension, std::int64_t count) {
  if (count == 1) return value;
  const Expr half = doubled(value, dimension, count / 2);
  const Expr even = ir::concat(half, half, dimension);
  return count % 2 == 0 ? even : ir::concat(even, value, dimension);
}

/// The cells of `value` with each of the `repeats` at its place among the `loops`.
Expr doubled_along(Expr value, const Type& repeats, const Type& loops) {
  for (auto repeat = repeats.dimensions().rbegin(); repeat != repeats.dimensions().rend(); ++repeat) {
    // Lengthening the next dimension lays out the same cells, in longer runs.
    const int next = std::min(loops.axis_of(repeat->name) + 1, loops.rank() - 1);
    value = doubled(value, loops.dimensions()[next].name, repeat->size);
  }
  return value;
}

/// The loops that move, as a transposed run of the source's cells; empty if they skip or overlap.
Expr transposed_run(Expr source, const Walk& walk, const Type& loops) {
  std::vector<std::size_t> moving;
  for (std::size_t i = 0; i < walk.loops.size(); ++i) {
    if (walk.loops[i].stride != 0) moving.push_back(i);
  }
  std::ranges::sort(moving, std::ranges::greater(), [&](std::size_t i) { return walk.loops[i].stride; });
  Shape shape;
  Names names;
  for (const std::size_t i : moving) {
    shape.push_back(walk.loops[i].size);
    names.push_back(loops.dimensions()[i].name);
  }
  std::int64_t stride = 1;
  for (auto i = moving.rbegin(); i != moving.rend(); stride *= walk.loops[*i++].size) {
    if (walk.loops[*i].stride != stride) return {};
  }
  return ir::rename_all(reshape(source, Type::positional(loops.cell(), shape), walk.start), names);
}

}  // namespace

std::vector<Expr> view_spellings(const View& view) {
  std::vector<Expr> spellings{simplest_form(view), as_node(view)};
  const auto walk = walk_of(view);
  if (!walk || walk->is_contiguous() || view.type.cell() > CellType::Float) return spellings;

  Shape sizes;
  for (const Loop loop : walk->loops) sizes.push_back(loop.size);
  const Type loops = Type::positional(view.type.cell(), sizes);
  const Expr run = transposed_run(view.source, *walk, loops);
  if (!run || run.is_scalar()) return spellings;
  const Type repeats = loops.without(run.type().names());
  if (repeats.is_scalar()) {
    spellings.push_back(reshape(run, view.type));
    return spellings;
  }
  spellings.push_back(reshape(run * ir::fill(run.pool(), repeats, 1), view.type));
  spellings.push_back(reshape(doubled_along(run, repeats, loops), view.type));
  // Vespa vectorizes a join only along a last dimension that both sides have.
  const ir::Dimension& innermost = repeats.dimensions().back();
  if (innermost != loops.dimensions().back()) {
    const Type ones(loops.cell(), {innermost, loops.dimensions().back()});
    const Expr widened = run * ir::fill(run.pool(), ones, 1);
    spellings.push_back(reshape(doubled_along(widened, repeats.without({innermost.name}), loops), view.type));
  }
  return spellings;
}

}  // namespace onnx2expr::opt
