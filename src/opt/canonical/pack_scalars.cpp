#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

/// A literal costs a few nanoseconds for each cell, where a concat costs twenty and copies in blocks.
constexpr std::int64_t kMostConstantCells = 4;
constexpr std::int64_t kMostCells = 1024;

bool append_cells(Expr part, std::vector<Expr>& cells) {
  if (part.is_scalar()) {
    cells.push_back(part);
  } else if (part.is(Kind::Literal)) {
    cells.append_range(part.operands());
  } else if (part.is(Kind::Constant) && part.type().cell_count() <= kMostConstantCells) {
    for (const double number : part.value().to_doubles()) cells.push_back(part.pool().number(number));
  } else {
    return false;
  }
  return true;
}

}  // namespace

Expr pack_scalars(Expr value, const Site& site) {
  if (value.is(Kind::CellCast) && value[0].is(Kind::Literal) && value[0].type().cell() == CellType::Double &&
      site.is_private(value[0])) {
    return ir::literal(value.type(), value[0].operands());
  }
  if (!value.is(Kind::Concat) || value.type().rank() != 1 || value.type().cell_count() > kMostCells)
    return {};
  std::vector<Expr> cells;
  for (const Expr part : value.operands()) {
    const bool keeps_cells = part.is_scalar() || part.type().cell() == value.type().cell();
    if (!keeps_cells || !append_cells(part, cells)) return {};
  }
  return ir::literal(value.type(), cells);
}

}  // namespace onnx2expr::opt
