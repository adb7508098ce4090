#include "opt/catalog.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "opt/boundaries.hpp"
#include "opt/forests/detached.hpp"
#include "opt/passes.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::string_view kCanonical = "canonical form";
constexpr std::string_view kAlgebra = "algebra";
constexpr std::string_view kPlacement = "placement";
constexpr std::string_view kLayout = "layout";
constexpr std::string_view kLegal = "legal forms";

constexpr Rewrite rule(std::string_view stage, std::string_view name, Rule apply) {
  return {.stage = stage, .name = name, .rule = apply};
}

constexpr Rewrite pass(std::string_view stage, std::string_view name, Pass run) {
  return {.stage = stage, .name = name, .pass = run};
}

constexpr Rewrite unpriced(Rewrite rewrite) {
  rewrite.is_priced = false;
  return rewrite;
}

constexpr std::array kCatalog{
    pass(kCanonical, "squeeze", squeeze),
    unpriced(pass(kCanonical, "name_dimensions", name_dimensions)),
    rule(kCanonical, "sink_broadcasts", sink_broadcasts),
    rule(kCanonical, "fold_constants", fold_constants),
    rule(kCanonical, "drop_identities", drop_identities),
    rule(kCanonical, "put_constants_last", put_constants_last),
    rule(kCanonical, "compose_views", compose_views),
    rule(kCanonical, "unstack", unstack),
    rule(kCanonical, "pack_scalars", pack_scalars),
    rule(kCanonical, "simplify_products", simplify_products),
    rule(kCanonical, "restore_softmax", restore_softmax),
    rule(kCanonical, "restore_sigmoid", restore_sigmoid),
    rule(kCanonical, "restore_extremes", restore_extremes),
    rule(kCanonical, "leak_by_maximum", leak_by_maximum),
    rule(kCanonical, "merge_cellwise", merge_cellwise),

    unpriced(pass(kAlgebra, "speed_up_forests", speed_up_forests)),
    pass(kAlgebra, "crop", crop),
    rule(kAlgebra, "sum_first", sum_first),
    rule(kAlgebra, "pool_first", pool_first),
    rule(kAlgebra, "fold_scales", fold_scales),
    rule(kAlgebra, "compose_linear", compose_linear),
    rule(kAlgebra, "split_windows", split_windows),

    rule(kPlacement, "regroup_sums", regroup_sums),
    rule(kPlacement, "split_cellwise", split_cellwise),
    rule(kPlacement, "split_linear", split_linear),
    rule(kPlacement, "premultiply_tables", premultiply_tables),
    unpriced(pass(kPlacement, "add_functions", add_functions)),

    pass(kLayout, "lay_out", lay_out),
    pass(kLayout, "settle_names", settle_names),
    rule(kLayout, "settle_constants", settle_constants),
    rule(kLayout, "pad_by_index", pad_by_index),

    pass(kLegal, "unpack_scalars", unpack_scalars),
    rule(kLegal, "gather_rows", gather_rows),
    rule(kLegal, "vectorize_lambdas", vectorize_lambdas),
    rule(kLegal, "approximate_gelu", approximate_gelu),
    rule(kLegal, "approximate_activations", approximate_activations),
    rule(kLegal, "vectorize_extremes", vectorize_extremes),
    rule(kLegal, "narrow_products", narrow_products),
};

template <typename Function>
const Rewrite& entry_with(Function function, Function Rewrite::* member) {
  const auto* const found = std::ranges::find(kCatalog, function, member);
  if (found == kCatalog.end()) throw std::logic_error("a rewrite has no name in opt/catalog.cpp");
  return *found;
}

}  // namespace

std::span<const Rewrite> catalog() { return kCatalog; }

const Rewrite& catalog_entry(Rule rule) { return entry_with(rule, &Rewrite::rule); }
const Rewrite& catalog_entry(Pass pass) { return entry_with(pass, &Rewrite::pass); }

}  // namespace onnx2expr::opt
