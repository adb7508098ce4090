#include <algorithm>

#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"
#include "opt/stage/parts.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

/// A reshape of a concat that holds both the query's cells and the document's.
std::optional<View> as_reshaped_concat(Expr value) {
  if (!value.is(Kind::View) || !mixes_query_and_document(value[0])) return std::nullopt;
  auto view = as_view(value);
  if (view->type.cell_count() != view->source.type().cell_count()) return std::nullopt;
  const auto walk = walk_of(*view);
  return walk && walk->is_contiguous() ? view : std::nullopt;
}

Expr side_by_side(Expr value, int depth) {
  const auto view = depth < kDeepestPart ? as_reshaped_concat(value) : std::nullopt;
  if (!view) return value;
  const Expr stack = view->source;
  const auto positions = tabulate(view->indices[stack.type().axis_of(stack.name())], view->type);
  if (!positions || positions->domain.rank() != 1 || !std::ranges::is_sorted(positions->values)) return value;
  const std::int64_t seam =
      std::ranges::lower_bound(positions->values, stack[0].type().size_of(stack.name())) -
      positions->values.begin();
  const auto& [dimension, size] = positions->domain.dimensions()[0];

  const auto flattened = [&](Expr half, std::int64_t length) {
    ir::Dimensions dimensions = view->type.without({dimension}).dimensions();
    if (length > 1) dimensions.push_back({dimension, length});
    const Type type(view->type.cell(), std::move(dimensions));
    if (half.is_scalar() || half.type().cell_count() != type.cell_count()) return Expr();
    return side_by_side(reshape(ir::cell_cast(half, type.cell()), type), depth + 1);
  };
  const Expr left = flattened(stack[0], seam);
  const Expr right = flattened(stack[1], size - seam);
  return left && right ? ir::concat(left, right, dimension) : value;
}

/// A stack along the last axis flattens to cells that alternate. The layer's weights take its shape instead.
Expr into_weights(const Linear& layer) {
  if (layer.input.type().rank() != 1) return {};
  const auto view = as_reshaped_concat(layer.input);
  if (!view || !is_learned(layer)) return {};
  Names taken = layer.weights.type().names();
  Names names;
  for (int axis = 0; axis < view->source.type().rank(); ++axis) names.push_back(take_unused_name(taken));
  const Expr stack = ir::rename_all(view->source, names);

  View weights{layer.weights, ir::join_type(layer.weights.type().without(layer.summed), stack.type()), {}};
  weights.type = weights.type.with_cell(stack.type().cell());
  View cells{view->source, stack.type(), {}};
  for (const std::string& name : names) cells.indices.push_back(stack.pool().index(name));
  for (const std::string& name : layer.weights.type().names())
    weights.indices.push_back(name == layer.summed[0] ? offset_of(cells) : stack.pool().index(name));
  return sum_product(stack, as_node(weights), names);
}

}  // namespace

Expr unstack(Expr value, const Site& /*site*/) {
  if (const auto layer = as_linear(value)) return into_weights(*layer);
  return side_by_side(value, 0);
}

}  // namespace onnx2expr::opt
