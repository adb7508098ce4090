#include "opt/stage/parts.hpp"

#include "ir/storable.hpp"
#include "ir/typical_sizes.hpp"

namespace onnx2expr::opt {
namespace {

/// Work on fewer cells takes less time than the instructions that keep them apart.
constexpr double kFewestQueryCells = 8;

bool has_early_part(Expr value, const std::string& dimension, int depth) {
  if (!value.uses_document() || ir::is_storable(value))
    return value.uses_features() && ir::typical_cells(value) >= kFewestQueryCells;
  if (depth == 0 || !value.is(Kind::Concat) || value.name() != dimension) return false;
  return has_early_part(value[0], dimension, depth - 1) || has_early_part(value[1], dimension, depth - 1);
}

}  // namespace

bool mixes_query_and_document(Expr value) {
  return value.is(Kind::Concat) && value.uses_document() && !ir::is_storable(value) &&
         has_early_part(value, value.name(), kDeepestPart);
}

Expr with_query_folded(Expr weights, Expr input, Expr plain, double saved, const Site& site) {
  if (!input.is(BinaryOp::Mul) || !site.may_round() || (input[0] != plain && input[1] != plain)) return {};
  const Expr query = input[input[0] == plain ? 1 : 0];
  if (query.when_known() != ir::When::Query || input.type() != plain.type() || !query.type().is_dense() ||
      !weights.type().is_dense())
    return {};
  const Expr folded = weights * query;
  // A product and a sum, both into new memory.
  constexpr double kPasses = 6;
  const double cost =
      kPasses * site.target().cellwise_cost(folded.type()) * site.target().runs_per_document(folded);
  return folded.type() == weights.type() && cost < saved ? folded : Expr();
}

}  // namespace onnx2expr::opt
