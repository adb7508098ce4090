#include <algorithm>

#include "ir/storable.hpp"
#include "ir/typical_sizes.hpp"
#include "opt/forms.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"
#include "opt/stage/parts.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::size_t kMostTerms = 32;
constexpr int kDeepestSum = 8;

struct Term {
  Expr value;
  bool is_negative = false;
};

/// Opens only the sums that hold a linear map of the document. Others, such as a difference of two
/// timestamps, may depend on their order to cancel exactly. Stored terms that are summed already stay so.
bool collect(Term term, const Site& site, bool is_storable_sum, int depth, std::vector<Term>& terms) {
  const Expr value = term.value;
  const std::size_t size_before = terms.size();
  if (is_sum(value) && value.uses_document() && depth < kDeepestSum && terms.size() < kMostTerms &&
      (depth == 0 || (site.is_private(value) && (is_storable_sum || !ir::is_storable(value))))) {
    const bool in_left = collect({value[0], term.is_negative}, site, is_storable_sum, depth + 1, terms);
    const bool in_right = collect({value[1], term.is_negative != value.is(BinaryOp::Sub)}, site,
                                  is_storable_sum, depth + 1, terms);
    if (in_left || in_right) return true;
    terms.resize(size_before);
  }
  terms.push_back(term);
  return value.uses_document() && as_linear(value).has_value();
}

/// A learned layer rounds each sum that it is part of. One with round weights may only pass a timestamp on.
bool may_be_exact(Term term) {
  const auto linear = term.value.uses_document() ? as_linear(term.value) : std::nullopt;
  return linear && !is_learned(*linear);
}

Term add(Term sum, Term term) {
  if (!sum.value) return term;
  if (sum.is_negative == term.is_negative) return {sum.value + term.value, sum.is_negative};
  return {sum.is_negative ? term.value - sum.value : sum.value - term.value};
}

/// Weights with a matrix for each of the query's rows take in a plain matrix at no cost.
bool takes_in(Expr large, Expr small) {
  return large.uses_features() && large.type() != small.type() &&
         ir::join_type(large.type(), small.type()) == large.type();
}

/// W1 * x + W2 * x as one map, also where one x is times the query's values; else an empty term.
Term merged(Term first, Term second, const Site& site) {
  auto one = as_linear(first.value);
  auto other = as_linear(second.value);
  if (!one || !other || one->summed != other->summed || one->input.type() != other->input.type()) return {};
  const bool first_is_free = takes_in(other->weights, one->weights);
  const bool second_is_free = takes_in(one->weights, other->weights);
  if (!(first_is_free || second_is_free || one->weights.type() == other->weights.type()) ||
      !(first_is_free || site.is_private(first.value)) ||
      !(second_is_free || site.is_private(second.value))) {
    return {};
  }
  for (const auto& [scaled, plain] : {std::pair(&*one, &*other), std::pair(&*other, &*one)}) {
    const double saved = site.target().least_cost(first.value);
    if (const Expr weights = with_query_folded(scaled->weights, scaled->input, plain->input, saved, site))
      *scaled = {plain->input, weights, scaled->summed};
  }
  if (one->input != other->input) return {};
  const Term weights = add({one->weights, first.is_negative}, {other->weights, second.is_negative});
  return {sum_product(one->input, weights.value, one->summed), weights.is_negative};
}

}  // namespace

Expr regroup_sums(Expr value, const Site& site) {
  std::vector<Term> terms;
  if (!is_sum(value) || !site.may_round() || !collect({value}, site, ir::is_storable(value), 0, terms))
    return {};
  const auto has_other_cells = [&](Term term) {
    return !term.value.is_scalar() && term.value.type().cell() != value.type().cell();
  };
  if (std::ranges::any_of(terms, has_other_cells)) return {};

  std::ranges::stable_sort(
      terms, {}, [](Term term) { return std::pair(term.value.when_known(), ir::typical_cells(term.value)); });
  Term known;
  Term stored;
  std::vector<Term> remaining;
  for (const Term term : terms) {
    if (!term.value.uses_document()) {
      known = add(known, term);
      continue;
    }
    if (ir::is_storable(term.value) && !ir::is_storable(value)) {
      stored = add(stored, term);
      continue;
    }
    const auto twin = std::ranges::find_if(
        remaining, [&](Term other) { return static_cast<bool>(merged(other, term, site).value); });
    if (twin == remaining.end()) {
      remaining.push_back(term);
    } else {
      *twin = merged(*twin, term, site);
    }
  }
  if (stored.value) remaining.push_back(stored);
  if (known.value) remaining.push_back(known);
  if (remaining.size() == terms.size() || std::ranges::any_of(terms, may_be_exact)) return {};
  const Term total = std::ranges::fold_left(remaining, Term(), add);
  return total.is_negative ? total.value * -1 : total.value;
}

}  // namespace onnx2expr::opt
