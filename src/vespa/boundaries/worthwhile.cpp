#include "vespa/boundaries/worthwhile.hpp"

#include <algorithm>
#include <unordered_set>

#include "vespa/content_node/cost.hpp"

namespace onnx2expr::vespa {
namespace {

bool is_scalar_step(Expr value) {
  return value.is_scalar() && !value.operands().empty() && !value.is(Kind::Forest) &&
         std::ranges::all_of(value.operands(), &Expr::is_scalar);
}

/// Vespa takes each sliced row from the heap, and frees it when its function next runs. An allocator keeps
/// only so many freed blocks at hand.
constexpr int kMostRowsInFunction = 7;

/// The joins or sums of a few rows each, out of which a larger one is made.
std::vector<Expr> groups_of_rows(std::span<const Expr> order) {
  std::unordered_map<Expr, int> rows;
  std::vector<Expr> groups;
  for (const Expr value : order) {
    if (value.is(Kind::Peek) && !value.is_scalar() && value.uses_document()) rows[value] = 1;
    if (!value.is(Kind::Concat) && !value.is(BinaryOp::Add)) continue;
    const int count = std::min(rows[value[0]] + rows[value[1]], kMostRowsInFunction + 1);
    rows[value] = count;
    for (const Expr part : value.operands()) {
      if (count > kMostRowsInFunction && rows[part] > 1 && rows[part] <= kMostRowsInFunction)
        groups.push_back(part);
    }
  }
  return groups;
}

struct Formula {
  double saving = 0;
  /// The tensor work beneath it, which must then stand behind names too.
  std::vector<Expr> scalars_from_tensors;
};

Formula formula_at(Expr top) {
  Formula formula{.saving = -kFunctionCost};
  std::unordered_set<Expr> seen;
  for (std::vector<Expr> pending{top}; !pending.empty();) {
    const Expr value = pending.back();
    pending.pop_back();
    if (value.operands().empty() || value.is(Kind::Forest) || !seen.insert(value).second) continue;
    if (is_scalar_step(value)) {
      formula.saving += instructions_for(value).front().nanoseconds - kCompiledStepCost;
      pending.append_range(value.operands());
    } else {
      formula.saving -= kFunctionCost;
      formula.scalars_from_tensors.push_back(value);
    }
  }
  return formula;
}

}  // namespace

std::vector<Expr> worthwhile_functions(std::span<const Expr> roots) {
  const std::vector<Expr> order = schedule(roots);
  std::vector<Expr> chosen = groups_of_rows(order);
  std::unordered_set<Expr> tops(roots.begin(), roots.end());
  for (const Expr value : order) {
    if (!is_scalar_step(value)) tops.insert_range(inputs_of(value));
  }
  for (const Expr value : order) {
    if (!tops.contains(value) || !is_scalar_step(value) || !value.uses_document()) continue;
    const Formula formula = formula_at(value);
    if (formula.saving <= 0) continue;
    chosen.push_back(value);
    chosen.append_range(formula.scalars_from_tensors);
  }
  return chosen;
}

}  // namespace onnx2expr::vespa
