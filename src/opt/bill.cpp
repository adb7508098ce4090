#include "opt/bill.hpp"

#include <utility>
#include <vector>

namespace onnx2expr::opt {

double Bill::replace(Expr value, Expr next) {
  const double before = total_;
  hold(next);
  release(value);
  return before - total_;
}

void Bill::change(Expr value, int holders) {
  for (std::vector<std::pair<Expr, int>> pending{{value, holders}}; !pending.empty();) {
    const auto [next, difference] = pending.back();
    pending.pop_back();
    if (!next.uses_features()) continue;
    if (!items_.contains(next)) items_.emplace(next, target_.cost_for_document(next, pricing_));
    Item& item = items_.at(next);
    const bool was_held = item.holders > 0;
    item.holders += difference;
    if (was_held == (item.holders > 0)) continue;
    total_ += was_held ? -item.price : item.price;
    for (const Expr input : inputs_of(next)) pending.emplace_back(input, was_held ? -1 : 1);
  }
}

}  // namespace onnx2expr::opt
