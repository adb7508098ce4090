#include "opt/stage/parts.hpp"

namespace onnx2expr::opt {
namespace {

/// Work on fewer cells takes less time than the instructions that keep them apart.
constexpr std::int64_t kFewestQueryCells = 8;

bool has_query_part(Expr value, const std::string& dimension, int depth) {
  if (!value.uses_document()) return value.uses_features() && value.type().cell_count() >= kFewestQueryCells;
  if (depth == 0 || !value.is(Kind::Concat) || value.name() != dimension) return false;
  return has_query_part(value[0], dimension, depth - 1) || has_query_part(value[1], dimension, depth - 1);
}

}  // namespace

bool mixes_query_and_document(Expr value) {
  return value.is(Kind::Concat) && value.uses_document() && has_query_part(value, value.name(), kDeepestPart);
}

}  // namespace onnx2expr::opt
