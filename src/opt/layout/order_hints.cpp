#include "opt/layout/order_hints.hpp"

#include <algorithm>

#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

constexpr double kTransposePasses = 3.5;
/// A slice across the order in memory goes through an index table.
constexpr double kSlicePasses = 7;

std::vector<Term> terms_of(Expr index, const Type& type) {
  if (const auto moving = moving_terms(index, type)) return *moving;
  std::vector<Term> terms;
  for (const std::string& name : index.free_indices()) terms.push_back({.dimension = name});
  return terms;
}

/// The source dimensions that the view takes a part of, those behind the wanted ones, and those that it
/// merges.
Hint hint_through_view(const View& view, const Hint& wanted) {
  Names sliced;
  std::map<std::string, std::vector<std::pair<std::int64_t, std::string>>> sources;
  for (std::size_t axis = 0; axis < view.indices.size(); ++axis) {
    const auto& [source, size] = view.source.type().dimensions()[axis];
    std::int64_t positions = 1;
    for (const Term& term : terms_of(view.indices[axis], view.type)) {
      sources[term.dimension].emplace_back(-term.divisor, source);
      positions *= term.size;
    }
    if (positions < size) sliced.push_back(source);
  }
  const double share =
      static_cast<double>(view.type.cell_count()) / static_cast<double>(view.source.type().cell_count());
  Hint hint{sliced,
            sliced.empty() ? wanted.passes : std::max(kTransposePasses, kSlicePasses * std::min(share, 1.0))};
  for (const std::string& name : united(wanted.first, view.type.names())) {
    auto& behind = sources[name];
    if (behind.size() < 2 && (!sliced.empty() || !std::ranges::contains(wanted.first, name))) continue;
    if (behind.size() >= 2) hint.passes = std::max(hint.passes, kTransposePasses);
    std::ranges::sort(behind);
    for (const auto& [divisor, source] : behind) hint.first = united(hint.first, {source});
  }
  return hint;
}

Hint hint_for_factor(Expr product, Expr factor, const Hint& wanted) {
  const Names shared = within(product[0].type().names(), product[1].type());
  const bool is_matrices =
      product[0].type().rank() > std::ssize(shared) && product[1].type().rank() > std::ssize(shared);
  Names batch = shared;
  std::erase_if(batch, [&](const std::string& name) { return std::ranges::contains(product.names(), name); });
  // BLAS needs batches first, and the dimensions that it takes for one side by side.
  if (!batch.empty()) return is_matrices ? Hint{batch, kTransposePasses} : Hint();
  const Names kept = factor.type().without(product.names()).names();
  if (kept.size() > 1 || product.names().size() > 1) return {kept, kTransposePasses};
  // A matrix is packed fastest with its summed dimension first.
  return is_matrices ? Hint{product.names(), wanted.passes} : Hint();
}

}  // namespace

std::unordered_map<Expr, Hint> order_hints(std::span<const Expr> roots, std::span<const Expr> schedule) {
  std::unordered_map<Expr, Hint> hints;
  const auto offer = [&](Expr value, const Hint& offered) {
    const Names first = within(offered.first, value.type());
    if (value.type().rank() < 2 || first.empty()) return;
    Hint& hint = hints[value];
    if (hint.first.empty() || offered.passes > hint.passes) hint = {first, offered.passes};
  };
  for (const Expr root : roots) offer(root, {root.type().names(), kTransposePasses});
  for (auto next = schedule.rbegin(); next != schedule.rend(); ++next) {
    const Expr value = *next;
    const Hint own = hints[value];
    if (!value.uses_features()) continue;
    if (value.is(Kind::Contraction) && ir::meets_mapped(value)) {
      // A product of rows is vectorized along their last dimension.
      for (const Expr factor : value.operands())
        offer(factor, {factor.type().without(within(value.names(), factor.type().dense_part())).names(),
                       kTransposePasses});
    } else if (value.is(Kind::Contraction)) {
      for (const Expr factor : value.operands()) offer(factor, hint_for_factor(value, factor, own));
    } else if (const auto view = as_view(value)) {
      offer(view->source, hint_through_view(*view, own));
    } else if (value.is(Kind::Reduce)) {
      // A reduction over outer dimensions is one vector loop.
      if (!value.is_scalar()) offer(value[0], {value.names()});
    } else if (is_cellwise(value) || value.is(Kind::If) || value.is(Kind::Concat)) {
      for (const Expr input : inputs_of(value)) offer(input, own);
    }
  }
  return hints;
}

Names order_of_reading(std::span<const Expr> indices, const Type& type) {
  Names order;
  for (const Expr index : indices) {
    std::vector<Term> terms = terms_of(index, type);
    std::ranges::stable_sort(terms, std::ranges::greater(),
                             [](const Term& term) { return std::abs(term.stride); });
    for (const Term& term : terms) order = united(order, {term.dimension});
  }
  // Repeats go outermost, where they copy whole blocks.
  Names repeated = type.names();
  std::erase_if(repeated, [&](const std::string& name) { return std::ranges::contains(order, name); });
  return united(repeated, order);
}

}  // namespace onnx2expr::opt
