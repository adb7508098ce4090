#include <algorithm>

#include "eval/evaluator.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::opt {
namespace {

/// Up to this many cells, a constant is stored whatever it was computed from.
constexpr std::int64_t kTinyConstant = 256;
/// Up to this many, it is cheap to compute on the way to another, or to store twice.
constexpr std::int64_t kSmallConstant = 16384;

/// The cells that are stored for a value that needs no more work; -1 for any other.
std::int64_t stored_cells(Expr value) {
  value = unrenamed(value);
  if (value.is_fill()) return 0;
  return value.operands().empty() ? value.type().cell_count() : -1;
}

Expr constant_or_fill(Expr value, const Tensor& cells) {
  if (is_uniform(cells)) return ir::fill(value.pool(), value.type(), cells.at(0));
  return value.pool().constant(value.type(), cells);
}

}  // namespace

Expr fold_constants(Expr value, const Site& /*site*/) {
  if (value.uses_features() || value.uses_mapped() || stored_cells(value) >= 0) return {};
  std::int64_t stored = 0;
  for (const Expr input : inputs_of(value)) {
    const std::int64_t cells = stored_cells(input);
    if (cells < 0 && input.type().cell_count() > kSmallConstant) return {};
    stored += std::max<std::int64_t>(cells, 0);
  }
  // A product may outgrow its factors: the rewrites that make one have weighed its size.
  const std::int64_t allowed = value.is(Kind::Contraction) ? stored * stored : stored;
  if (value.type().cell_count() > std::max(kTinyConstant, allowed)) return {};
  return constant_or_fill(value, eval::evaluate(value));
}

Expr settle_constants(Expr value, const Site& site) {
  if (value.is(Kind::Rename) && value[0].is_fill()) return ir::generate(value.type(), value[0][0]);
  if (!value.is(Kind::Rename) || !value[0].is(Kind::Constant)) return {};
  if (!keeps_order(value)) return value.pool().constant(value.type(), eval::evaluate(value));
  // This rename copies nothing at run time, so it is not worth a second copy of large weights.
  if (!site.is_private(value[0]) && value[0].value().size() > kSmallConstant) return {};
  return value.pool().constant(value.type(), value[0].value());
}

}  // namespace onnx2expr::opt
