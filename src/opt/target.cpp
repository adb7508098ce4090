#include "opt/target.hpp"

#include <unordered_set>

#include "ir/definition.hpp"
#include "ir/storable.hpp"
#include "opt/forms.hpp"

namespace onnx2expr::opt {

double Target::runs_per_document(Expr value) const {
  if (value.uses_document() && !ir::is_storable(value)) return 1;
  return value.uses_features() ? 1 / hits_ : 0;
}

double Target::cost_for_document(Expr value, Pricing pricing) const {
  if (!value.uses_features() || (pricing == Pricing::BestOrder && value.is(Kind::Rename))) return 0;
  if (has_several_steps(value)) return cost_above(ir::definition(value), value.operands(), pricing);
  return cost_of(value, pricing) * runs_per_document(value);
}

double Target::cost_above(Expr value, std::span<const Expr> known, Pricing pricing) const {
  std::unordered_set<Expr> seen(known.begin(), known.end());
  double total = 0;
  for (std::vector<Expr> pending{value}; !pending.empty();) {
    const Expr next = pending.back();
    pending.pop_back();
    if (!next.uses_features() || !seen.insert(next).second) continue;
    total += cost_for_document(next, pricing);
    pending.append_range(inputs_of(next));
  }
  return total;
}

}  // namespace onnx2expr::opt
