#include "opt/order_hints.hpp"

#include <algorithm>

#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

std::vector<Term> terms_of(Expr index, const Type& type) {
  const auto table = tabulate(index, type);
  auto strided = table ? as_strided(*table) : std::nullopt;
  if (strided) {
    std::erase_if(strided->terms, [](const Term& term) { return term.stride == 0; });
    return strided->terms;
  }
  std::vector<Term> terms;
  for (const std::string& name : index.free_indices()) terms.push_back({.dimension = name});
  return terms;
}

/// The source dimensions behind the wanted ones, and then those that the view merges, slowest first.
Names hint_through_view(const View& view, const Names& wanted) {
  std::map<std::string, std::vector<std::pair<std::int64_t, std::string>>> sources;
  for (std::size_t axis = 0; axis < view.indices.size(); ++axis) {
    for (const Term& term : terms_of(view.indices[axis], view.type)) {
      sources[term.dimension].emplace_back(-term.divisor, view.source.type().dimensions()[axis].name);
    }
  }
  Names hint;
  for (const std::string& name : united(wanted, view.type.names())) {
    auto& behind = sources[name];
    if (behind.size() < 2 && !std::ranges::contains(wanted, name)) continue;
    std::ranges::sort(behind);
    for (const auto& [divisor, source] : behind) hint = united(hint, {source});
  }
  return hint;
}

/// Batches must come first for BLAS. Otherwise, a matrix is packed fastest with its summed dimension first.
Names hint_for_factor(const Product& product, Expr factor) {
  const Names shared = within(product.left.type().names(), product.right.type());
  const bool is_matrices =
      product.left.type().rank() > std::ssize(shared) && product.right.type().rank() > std::ssize(shared);
  Names batch = shared;
  std::erase_if(batch, [&](const std::string& name) { return std::ranges::contains(product.summed, name); });
  if (is_matrices && !batch.empty()) return batch;
  return is_matrices && product.summed.size() == 1 ? within(product.summed, factor.type()) : Names();
}

}  // namespace

std::unordered_map<Expr, Names> order_hints(std::span<const Expr> roots, std::span<const Expr> schedule) {
  std::unordered_map<Expr, Names> hints;
  const auto offer = [&](Expr value, const Names& names) {
    if (value.type().rank() > 1 && hints[value].empty()) hints[value] = within(names, value.type());
  };
  for (const Expr root : roots) offer(root, root.type().names());
  for (auto next = schedule.rbegin(); next != schedule.rend(); ++next) {
    const Expr value = *next;
    const Names own = hints[value];
    if (!value.uses_features()) continue;
    if (const auto product = as_product(value)) {
      offer(product->left, hint_for_factor(*product, product->left));
      offer(product->right, hint_for_factor(*product, product->right));
    } else if (const auto view = as_view(value)) {
      offer(view->source, hint_through_view(*view, own));
    } else if (value.is(Kind::Reduce)) {
      // A reduction over outer dimensions is one vector loop.
      offer(value[0], value.is_scalar() ? Names() : value.names());
    } else if (is_cellwise(value) || value.is(Kind::If)) {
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
