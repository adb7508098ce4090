#include "ir/walk.hpp"
#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "opt/rules.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

/// The same view of a value that lacks some dimensions of the source.
View within_part(const View& view, Expr part) {
  View result{part, view.type, {}};
  for (const std::string& name : part.type().names())
    result.indices.push_back(view.indices[view.source.type().axis_of(name)]);
  return result;
}

/// A view of cells that all have one formula, such as a fill, has that formula too.
bool is_repeated_scalar(Expr source) { return source.is(Kind::Generate) && source[0].is_closed(); }

/// A view that keeps to one side of a concat reads that side.
Expr through_concat(View view) {
  const Expr concat = view.source;
  const int axis = concat.type().axis_of(concat.name());
  const std::int64_t seam = concat[0].type().size_of(concat.name());
  auto table = tabulate(view.indices[axis], view.type);
  if (!table) return {};
  const bool is_left = table->is_within(seam);
  if (!is_left) {
    for (std::int64_t& index : table->values) index -= seam;
    if (!table->is_within(concat[1].type().size_of(concat.name()))) return {};
    view.indices[axis] = view.indices[axis] - static_cast<double>(seam);
  }
  const Expr side = in_cells(concat[is_left ? 0 : 1], concat.type().cell());
  const Expr form = simplest_form(within_part(view, side));
  // A view of a looked-up row would look up each cell anew.
  return side.is(Kind::Peek) && !as_view(side) && form.is(Kind::View) ? Expr() : form;
}

/// One row of a stack of rows with a bias added, as a recurrent layer reads them, needs no stack.
Expr through_bias(const View& view) {
  const Expr sum = view.source;
  if (!sum.is(BinaryOp::Add) || !sum[0].is(Kind::Concat) || sum[0].type() != sum.type() ||
      sum.type().rank() < 2)
    return {};
  const std::string& stacked = sum[0].name();
  const Expr position = view.indices[sum.type().axis_of(stacked)];
  if (!position.is(Kind::Number) || sum[1].uses_features() || sum[1].type().has(stacked)) return {};
  return as_node(within_part(view, ir::peek(sum[0], {{stacked, position}}) + sum[1]));
}

/// A view of a literal is a literal.
Expr through_literal(const View& view) {
  const auto table = tabulate(offset_of(view), view.type);
  if (!table || view.type.is_scalar() || table->domain.rank() < view.type.rank()) return {};
  std::vector<Expr> cells;
  for (const std::int64_t offset : table->values) cells.push_back(view.source[offset]);
  return ir::literal(view.type, cells);
}

/// A generate that also converts its cells is a view of a cast, or a cast of a view, whichever casts less.
Expr without_conversion(Expr value) {
  const Expr source = value[0][0];
  if (source.type().cell_count() > value.type().cell_count()) {
    return ir::cell_cast(ir::generate(value.type().with_cell(source.type().cell()), value[0]),
                         value.type().cell());
  }
  std::vector<Expr> operands(value[0].operands().begin(), value[0].operands().end());
  operands[0] = ir::cell_cast(source, value.type().cell());
  return ir::generate(value.type(), ir::with_operands(value[0], operands));
}

/// A generate of a peek is a view once its indices are known and in range, as those of a gather may be.
Expr from_generate(Expr value) {
  const Expr peek = value[0];
  // One cell that is repeated is a broadcast, into which `sink_broadcasts` would put a cast again.
  if (peek.is_closed() || !peek[0].is_closed()) return {};
  if (peek[0].type().cell() != value.type().cell()) return without_conversion(value);
  std::vector<Expr> indices;
  for (const Expr index : peek.operands().subspan(1)) {
    const auto table = tabulate(index, value.type());
    if (!table || !table->is_within(peek[0].type().dimensions()[indices.size()].size)) return {};
    if (!ir::is_formula(indices.emplace_back(simplest_formula(index, *table)))) return {};
  }
  return ir::view(value.type(), peek[0], indices);
}

}  // namespace

Expr compose_views(Expr value, const Site& site) {
  if (value.is(Kind::Generate) && value[0].is(Kind::Peek)) return from_generate(value);
  const auto view = as_view(value);
  if (!view) return {};
  const Expr source = view->source;
  if (is_repeated_scalar(source)) return ir::generate(view->type, in_cells(source[0], source.type().cell()));
  // A rename is left for `name_dimensions` to absorb.
  if (value.is(Kind::Rename)) return {};
  if (const Expr shorter = source.is(Kind::Concat) ? through_concat(*view) : Expr()) return shorter;
  if (const Expr row = through_bias(*view)) return row;
  if (source.is(Kind::Literal) && view->type.cell_count() <= source.type().cell_count())
    return through_literal(*view);

  // Reading past a view that others still use could turn a free reshape into a second copy.
  auto inner = as_view(source);
  const bool is_worthwhile = inner && (site.is_private(source) || source.is(Kind::Rename) ||
                                       view->type.cell_count() <= inner->source.type().cell_count() / 2 ||
                                       inner->source.type().cell_count() < source.type().cell_count());
  if (!is_worthwhile) return simplest_form(*view);
  const ir::Address address = address_of(*view);
  for (Expr& index : inner->indices) index = ir::substitute_indices(index, address);
  inner->type = view->type;
  return as_node(*inner);
}

}  // namespace onnx2expr::opt
