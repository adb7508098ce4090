#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "opt/bill.hpp"
#include "opt/forms.hpp"
#include "opt/masks/masked_reduction.hpp"
#include "opt/needs.hpp"
#include "opt/passes.hpp"

namespace onnx2expr::opt {
namespace {

using Reductions = std::vector<MaskedReduction>;
using Lengths = std::vector<std::int64_t>;

constexpr std::int64_t kFewestRows = 16;
/// Shares of the whole program's time: what a shorter length must save, and what a full document may lose.
constexpr double kLeastGain = 0.1;
constexpr double kMostLoss = 0.03;
/// Nanoseconds, for the functions and the conditional that a test takes.
constexpr double kBranchCost = 23;

/// Each costs another copy of the text. Looked-up rows are joined in halves too, so the branches share whole
/// groups of them.
Lengths shorter_lengths(std::int64_t rows) {
  Lengths lengths;
  for (const std::int64_t parts : {2, 4, 8}) {
    const std::int64_t least = parts == 8 ? 32 : 8;
    if (rows >= least * parts) lengths.push_back(rows / parts);
  }
  return lengths;
}

/// The dimensions along which fewer terms may give the same value.
Names shortenable_dimensions(Expr value, Need need) {
  const bool adds = value.is(Kind::Contraction) || value.is(Aggregator::Sum) || value.is(Aggregator::Avg);
  const auto is_dense = [](Expr operand) { return operand.type().is_dense(); };
  if (!value.uses_document() || !(is_extreme(value) || (adds && need != Need::Exact)) ||
      !std::ranges::all_of(value.operands(), is_dense))
    return {};
  Names names = value.names();
  std::erase_if(names, [&](const std::string& name) { return Rows{value, name}.count() < kFewestRows; });
  return names;
}

/// The values that a mask or a comparison of many cells goes into.
std::unordered_set<Expr> behind_masks(const Dataflow& flow, std::span<const Expr> order) {
  std::unordered_set<Expr> found;
  for (const ir::Input& input : flow.inputs | std::views::filter(is_mask)) found.insert_range(input.features);
  for (const Expr value : order) {
    const bool compares =
        (value.is_truth() || is_list_of_tests(value)) && value.type().dense_cell_count() >= kFewestRows;
    if (compares || std::ranges::any_of(inputs_of(value), [&](Expr input) { return found.contains(input); }))
      found.insert(value);
  }
  return found;
}

/// One that only counts the mask, say, is as quick as its test.
bool gains_by_itself(const MaskedReduction& reduction, const Target& target) {
  const std::int64_t length = shorter_lengths(reduction.row_count()).back();
  return target.cost_above(reduction.on_first(length), {}, Pricing::BestOrder) + (2 * kBranchCost) <
         target.cost_above(reduction.value(), {}, Pricing::BestOrder);
}

/// Those with one mask share their work and their tests, and so are priced together.
std::map<Rows, Reductions> reductions_by_mask(const Dataflow& flow, std::span<const Expr> order,
                                              const Target& target) {
  const std::unordered_set<Expr> masked = behind_masks(flow, order);
  if (masked.empty()) return {};
  const std::unordered_map<Expr, Need> needs = needs_of(flow);
  std::map<Rows, Reductions> groups;
  for (const Expr value : order) {
    if (!masked.contains(value)) continue;
    for (const std::string& name : shortenable_dimensions(value, needs.at(value))) {
      std::optional<MaskedReduction> reduction = MaskedReduction::find({value, name}, flow.inputs);
      if (!reduction || !gains_by_itself(*reduction, target)) continue;
      Reductions& group = groups[reduction->mask().rows];
      group.push_back(*std::move(reduction));
      break;
    }
  }
  return groups;
}

/// Rebuilds the roots with each form in place of its key. A form may read its key, and any earlier value.
Images with_forms(std::span<const Expr> roots, const Images& forms) {
  Images images;
  const auto is_new = [&](Expr node) { return !images.contains(node); };
  const auto image_of = [&](Expr node) { return is_new(node) ? node : images.at(node); };
  ir::rebuild(roots, {}, [&](Expr old, Expr rebuilt) {
    images[old] = rebuilt;
    if (forms.contains(old)) images[old] = ir::replace_leaves(forms.at(old), is_new, image_of);
    return images.at(old);
  });
  return images;
}

class Pricer {
 public:
  Pricer(const Reductions& group, std::span<const Expr> roots, const Target& target)
      : group_(group), roots_(roots), target_(target) {}

  /// From the longest down, while each saves enough.
  Lengths lengths_that_pay() const {
    const Lengths candidates = shorter_lengths(group_.front().row_count());
    const double whole = cost_of(roots_);
    std::vector<Expr> when_full(std::from_range, roots_);
    for (const MaskedReduction& reduction : group_)
      when_full.push_back(reduction.mask_allows_first(candidates.front()));
    if (cost_of(when_full) + kBranchCost > whole * (1 + kMostLoss)) return {};

    Lengths lengths;
    double best = whole;
    for (const std::int64_t length : candidates) {
      const double cost = cost_on_first(length);
      if (cost > best - (whole * kLeastGain)) continue;
      lengths.push_back(length);
      best = cost;
    }
    return lengths;
  }

 private:
  double cost_of(std::span<const Expr> values) const {
    Bill bill(target_, Pricing::BestOrder);
    for (const Expr value : values) bill.hold(value);
    return bill.total();
  }

  double cost_on_first(std::int64_t length) const {
    Images forms;
    std::vector<Expr> values;
    for (const MaskedReduction& reduction : group_) {
      forms[reduction.value()] = reduction.on_first(length);
      values.push_back(reduction.may_use_first(length, reduction.row_count()));
    }
    const Images images = with_forms(roots_, forms);
    for (const Expr root : roots_) values.push_back(images.at(root));
    return cost_of(values) + kBranchCost;
  }

  const Reductions& group_;
  std::span<const Expr> roots_;
  const Target& target_;
};

/// The longest length is tested first, so that a full document takes one test.
Expr branched(const MaskedReduction& reduction, const Lengths& lengths) {
  Expr form = reduction.on_first(lengths.back());
  for (std::size_t i = lengths.size(); i-- > 0;) {
    const std::int64_t longer = i == 0 ? reduction.row_count() : lengths[i - 1];
    const Expr otherwise = i == 0 ? reduction.value() : reduction.on_first(longer);
    form = ir::if_else(reduction.may_use_first(lengths[i], longer), form, otherwise);
  }
  return form;
}

}  // namespace

void skip_masked_rows(Dataflow& flow, const Target& target) {
  const std::vector<Expr> roots = flow.root_values();
  const std::vector<Expr> order = schedule(roots);
  Images forms;
  Images copies;
  for (const auto& [mask, group] : reductions_by_mask(flow, order, target)) {
    const Lengths lengths = Pricer(group, roots, target).lengths_that_pay();
    if (lengths.empty()) continue;
    for (const MaskedReduction& reduction : group) {
      forms[reduction.value()] = branched(reduction, lengths);
      for (const std::int64_t length : lengths) {
        for (const auto& [rows, copy] : reduction.steps_on_first(length)) copies[copy] = rows.value;
      }
    }
  }
  if (forms.empty()) return;
  const Images images = with_forms(roots, forms);
  adopt(flow, order, images, [&](Expr root) { return images.at(root); });
  // A step on fewer rows takes the names of the whole step.
  for (const auto& [copy, step] : copies) {
    const auto origin = flow.origins.find(images.at(step).id());
    if (origin != flow.origins.end()) flow.origins.emplace(copy.id(), origin->second);
  }
}

}  // namespace onnx2expr::opt
