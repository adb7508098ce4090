#include "opt/optimize.hpp"

#include <unordered_set>

#include "opt/boundaries.hpp"
#include "opt/forests/detached.hpp"
#include "opt/passes.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

void simplify(Rewriter& rewriter) {
  rewriter.repeat(name_dimensions, {sink_broadcasts,    fold_constants,  drop_identities,  put_constants_last,
                                    compose_views,      unstack,         pack_scalars,     simplify_products,
                                    restore_softmax,    restore_sigmoid, restore_extremes, leak_by_maximum,
                                    merge_cellwise,     sum_first,       pool_first,       fold_scales,
                                    regroup_sums,       split_cellwise,  split_linear,     compose_linear,
                                    premultiply_tables, split_windows});
}

void spell(Rewriter& rewriter, Forms forms) {
  bool has_changed = false;
  if (forms == Forms::Vectorized) {
    has_changed = rewriter.sweep({vectorize_lambdas, approximate_gelu});
    has_changed |= rewriter.sweep({approximate_activations});
  }
  if (rewriter.sweep({gather_rows}) || has_changed) simplify(rewriter);
  rewriter.price_as_written();
  rewriter.run(lay_out);
  if (forms == Forms::Vectorized) rewriter.sweep({vectorize_extremes, narrow_products});
  rewriter.run(settle_names);
  rewriter.sweep({fold_constants, settle_constants, pad_by_index});
}

/// The values that the program promises, each with what is promised of it.
std::vector<std::pair<Expr*, Need>> promised_values(ir::Program& program) {
  std::vector<std::pair<Expr*, Need>> values;
  for (ir::Output& output : program.outputs) {
    if (output.value)
      values.emplace_back(&output.value, is_floating(output.element_type) ? Need::Visible : Need::Exact);
  }
  for (ir::Function& feature : program.match_features) values.emplace_back(&feature.value, Need::Visible);
  if (program.score) values.emplace_back(&program.score, Need::Visible);
  return values;
}

/// The outputs with one whole number or string for each row of some class scores.
std::unordered_set<Expr> class_labels(const ir::Program& program) {
  std::unordered_set<std::int64_t> row_counts;
  for (const ir::Output& scores : program.outputs) {
    const std::int64_t classes = std::ssize(scores.labels);
    if (is_floating(scores.element_type) && classes >= 2 && cell_count(scores.shape) % classes == 0)
      row_counts.insert(cell_count(scores.shape) / classes);
  }
  std::unordered_set<Expr> labels;
  for (const ir::Output& output : program.outputs) {
    if (output.value && !is_floating(output.element_type) && row_counts.contains(cell_count(output.shape)))
      labels.insert(output.value);
  }
  return labels;
}

}  // namespace

ir::Program optimize(ir::Program program, Forms forms, Trace* trace) {
  const auto promised = promised_values(program);
  Dataflow flow{.origins = std::move(program.origins)};
  const std::unordered_set<Expr> labels = class_labels(program);
  for (const auto& [value, need] : promised) flow.roots.push_back({*value, need, labels.contains(*value)});

  Rewriter rewriter(flow, trace);
  rewriter.run(speed_up_forests);
  const DetachedForests forests(flow);
  rewriter.run(unpack_scalars);
  rewriter.run(crop);
  rewriter.run(squeeze);
  simplify(rewriter);
  spell(rewriter, forms);
  std::vector<Type> types;
  for (const auto& [value, need] : promised) types.push_back(value->type());
  unsqueeze_roots(flow, types);
  forests.restore_types(flow);

  rewriter.run(add_functions);
  forests.attach(flow);
  auto root = flow.roots.begin();
  for (const auto& [value, need] : promised) *value = root++->value;
  program.functions.clear();
  for (; root != flow.roots.end(); ++root) program.functions.push_back({.value = root->value});
  program.origins = std::move(flow.origins);
  return program;
}

}  // namespace onnx2expr::opt
