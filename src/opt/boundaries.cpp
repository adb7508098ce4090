#include "opt/boundaries.hpp"

#include <algorithm>
#include <unordered_set>

#include "opt/cost.hpp"
#include "opt/forms.hpp"

namespace onnx2expr::opt {
namespace {

bool is_scalar_step(Expr value) {
  return value.is_scalar() && !value.operands().empty() &&
         std::ranges::all_of(value.operands(), &Expr::is_scalar);
}

/// A fill is built once, when the profile loads.
bool takes_time(Expr value) { return !value.operands().empty() && !inputs_of(value).empty(); }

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
    if (value.operands().empty() || !seen.insert(value).second) continue;
    if (is_scalar_step(value)) {
      formula.saving += instruction_for(value).nanoseconds - kCompiledStepCost;
      pending.append_range(value.operands());
    } else {
      formula.saving -= kFunctionCost;
      formula.scalars_from_tensors.push_back(value);
    }
  }
  return formula;
}

}  // namespace

void add_functions(Dataflow& flow) {
  const std::vector<Expr> roots = flow.root_values();
  std::unordered_set<Expr> chosen;
  const auto add = [&](Expr value) {
    if (chosen.insert(value).second) flow.roots.push_back({value});
  };
  const auto compile_if_worthwhile = [&](Expr value) {
    if (!is_scalar_step(value) || !value.uses_document() || chosen.contains(value)) return;
    const Formula formula = formula_at(value);
    if (formula.saving <= 0) return;
    add(value);
    for (const Expr scalar : formula.scalars_from_tensors) add(scalar);
  };
  const std::vector<Expr> order = schedule(roots);
  for (const Expr group : groups_of_rows(order)) add(group);
  for (const Expr value : order) {
    for (const Expr input : inputs_of(value)) {
      if (value.uses_document() && !input.uses_document() && takes_time(input)) add(input);
      if (!is_scalar_step(value)) compile_if_worthwhile(input);
    }
  }
  std::ranges::for_each(roots, compile_if_worthwhile);
}

}  // namespace onnx2expr::opt
