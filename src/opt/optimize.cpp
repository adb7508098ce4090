#include "opt/optimize.hpp"

#include <algorithm>

#include "ir/storable.hpp"
#include "opt/passes.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

using enum Stage;

const std::vector<Rule> kTidying{
    {Canonical, "sink_broadcasts", sink_broadcasts},
    {Canonical, "fold_constants", fold_constants},
    {Canonical, "drop_identities", drop_identities, kTakesMapped},
    {Canonical, "put_constants_last", put_constants_last, kTakesMapped},
    {Canonical, "compose_views", compose_views},
    {Canonical, "unstack", unstack},
    {Canonical, "pack_scalars", pack_scalars},
    {Canonical, "simplify_products", simplify_products, kTakesMapped},
    {Canonical, "leak_by_maximum", leak_by_maximum, kTakesMapped},
    {Canonical, "merge_cellwise", merge_cellwise},
};
/// They find what the model has spelled out, and so must not see what the target spells out.
const std::vector<Rule> kRestoring{
    {Canonical, "restore_softmax", restore_softmax, kTakesMapped},
    {Canonical, "restore_sigmoid", restore_sigmoid, kTakesMapped},
    {Canonical, "restore_gelu", restore_gelu, kTakesMapped},
    {Canonical, "restore_extremes", restore_extremes, kTakesMapped},
};
const std::vector<Rule> kAlgebra{
    {Algebra, "sum_first", sum_first, kTakesMapped},
    {Algebra, "pool_first", pool_first, kTakesMapped},
    {Algebra, "fold_scales", fold_scales, kTakesMapped},
    {Algebra, "compose_linear", compose_linear, kTakesMapped},
    {Algebra, "split_windows", split_windows},
    {Algebra, "sum_lookups", sum_lookups, kTakesMapped},
    {Algebra, "join_reductions", join_reductions, kTakesMapped},
};
const std::vector<Rule> kPlacement{
    {Placement, "regroup_sums", regroup_sums, kTakesMapped},
    {Placement, "split_cellwise", split_cellwise},
    {Placement, "split_linear", split_linear, kTakesMapped},
    {Placement, "fold_query_rows", fold_query_rows, kTakesMapped},
    {Placement, "premultiply_tables", premultiply_tables},
};

/// A later stage leaves work for the earlier ones, so each value meets their rules first.
void settle(Rewriter& rewriter, std::initializer_list<std::span<const Rule>> stages) {
  std::vector<Rule> rules;
  for (const std::span<const Rule> stage : stages) rules.append_range(stage);
  rewriter.repeat({Canonical, "name_dimensions", name_dimensions, false}, rules);
}

bool only_hands_over(Expr value) {
  return std::ranges::all_of(ir::postorder({&value, 1}), [](Expr step) {
    return step.is(Kind::Feature) || step.is(Kind::Rename) || step.is(Kind::Concat) ||
           step.is(Kind::CellCast);
  });
}

/// `before` has the roots' first values.
ir::Program with_roots_of(Dataflow flow, std::span<const Expr> before, ir::Program program) {
  unsqueeze_roots(flow, before);
  Images images;
  for (std::size_t i = 0; i < before.size(); ++i) images[before[i]] = flow.roots[i].value;
  // Dropping the dimensions of size 1 from these, and adding them again, would only cost time.
  for (const ir::Call& call : program.calls) {
    for (const auto& [port, value] : call.arguments) {
      if (only_hands_over(value)) images[value] = value;
    }
  }
  program.functions.clear();
  program.replace_values([&](Expr value) { return images.at(value); });
  program.origins = std::move(flow.origins);
  return program;
}

}  // namespace

ir::Program in_canonical_form(ir::Program program, const Target& target) {
  Dataflow flow = Dataflow::of(program);
  const std::vector<Expr> results = flow.root_values();
  Rewriter rewriter(flow, target, nullptr);
  rewriter.run({Canonical, "squeeze", squeeze});
  settle(rewriter, {kTidying, kRestoring});
  return with_roots_of(std::move(flow), results, std::move(program));
}

ir::Program optimize(ir::Program program, const Target& target, Trace* trace) {
  const ir::FeedTime feed_time(program, program.storable);
  Dataflow flow = Dataflow::of(program);
  const std::vector<Expr> results = flow.root_values();
  Rewriter rewriter(flow, target, trace);
  target.choose_lengths(rewriter);
  rewriter.run({Algebra, "speed_up_forests", speed_up_forests, false});
  rewriter.run({Algebra, "unpack_scalars", unpack_scalars});
  rewriter.run({Algebra, "crop", crop});
  rewriter.run({Canonical, "squeeze", squeeze});
  settle(rewriter, {kTidying, kRestoring});
  settle(rewriter, {kTidying, kRestoring, kAlgebra, kPlacement});
  const std::vector<Expr> unbranched = flow.root_values();
  // The target's costs count every branch.
  rewriter.run({Algebra, "skip_masked_rows", skip_masked_rows, false});
  if (flow.root_values() != unbranched) settle(rewriter, {kTidying});
  if (target.choose_forms(rewriter)) settle(rewriter, {kTidying, kAlgebra, kPlacement});

  rewriter.price_as_written();
  rewriter.run({Layout, "lay_out", lay_out});
  target.choose_ordered_forms(rewriter);
  rewriter.run({Layout, "settle_names", settle_names});
  rewriter.sweep({{Canonical, "fold_constants", fold_constants},
                  {Layout, "settle_constants", settle_constants, kTakesMapped}});
  return with_roots_of(std::move(flow), results, std::move(program));
}

}  // namespace onnx2expr::opt
