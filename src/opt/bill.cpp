#include "opt/bill.hpp"

#include <algorithm>
#include <utility>

#include "opt/cost.hpp"
#include "opt/forms.hpp"

namespace onnx2expr::opt {

Bill::Item Bill::item_for(Expr value) const {
  if (!value.uses_features() || value.operands().empty()) return {};
  const std::vector<Expr> inputs = instruction_inputs(value);
  if (value.is_scalar() && std::ranges::all_of(inputs, &Expr::is_scalar))
    return {kCompiledStepCost * runs_per_document(value), inputs};
  if (pricing_ == Pricing::AsWritten)
    return {instruction_for(value).nanoseconds * runs_per_document(value), inputs};
  if (const auto product = as_product(value))
    return {best_product_cost(value), {product->left, product->right}};
  return {value.is(Kind::Rename) ? 0 : cost_above(value, inputs), inputs};
}

double Bill::replace(Expr value, Expr next, Expr sum) {
  const auto priced = [&](Expr terms) { return sum ? with_inputs(sum, {&terms, 1}) : terms; };
  const auto exchange = [&](Expr old_value, Expr new_value) {
    hold(new_value);
    release(old_value);
    return total_;
  };
  const double before = exchange(value, priced(value));
  const double after = exchange(priced(value), priced(next));
  exchange(priced(next), next);
  return before - after;
}

void Bill::change(Expr value, int holders) {
  for (std::vector<std::pair<Expr, int>> pending{{value, holders}}; !pending.empty();) {
    const auto [next, difference] = pending.back();
    pending.pop_back();
    if (!items_.contains(next)) items_.emplace(next, item_for(next));
    Item& item = items_.at(next);
    const bool was_held = item.holders > 0;
    item.holders += difference;
    if (was_held == (item.holders > 0)) continue;
    total_ += was_held ? -item.price : item.price;
    for (const Expr input : item.inputs) pending.emplace_back(input, was_held ? -1 : 1);
  }
}

}  // namespace onnx2expr::opt
