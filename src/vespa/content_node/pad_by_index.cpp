#include "opt/forms.hpp"
#include "opt/view.hpp"
#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {
namespace {

/// The one number in all the cells; empty if there is none.
Expr filler_of(Expr part) {
  if (part.is_fill()) return in_cells(part[0], part.type().cell());
  return part.is(Kind::Number) ? part : Expr();
}

/// Takes one layer of padding off the view's source, and returns its number; empty if there is none.
Expr peel_padding(View& view) {
  const Expr concat = view.source;
  if (!concat.is(Kind::Concat)) return {};
  const bool is_before = static_cast<bool>(filler_of(concat[0]));
  const Expr padding = concat[is_before ? 0 : 1];
  const Expr rest = concat[is_before ? 1 : 0];
  if (!filler_of(padding) || rest.type().names() != concat.type().names() ||
      rest.type().cell() != concat.type().cell()) {
    return {};
  }
  Expr& index = view.indices[concat.type().axis_of(concat.name())];
  if (is_before) index = index - static_cast<double>(padding.type().size_of(concat.name()));
  view.source = rest;
  return filler_of(padding);
}

Expr is_inside(const View& view) {
  std::vector<Expr> tests;
  for (std::size_t axis = 0; axis < view.indices.size(); ++axis) {
    const auto size = static_cast<double>(view.source.type().dimensions()[axis].size);
    tests.push_back(ir::binary(BinaryOp::GreaterEqual, view.indices[axis], 0));
    tests.push_back(ir::binary(BinaryOp::Less, view.indices[axis], size));
  }
  return ir::balanced(BinaryOp::And, tests);
}

}  // namespace

Expr pad_by_index(Expr value, const Site& site) {
  auto view = value.is(Kind::View) && value.uses_document() ? as_view(value) : std::nullopt;
  // Each index is written three times, which only the short formula of an even walk can bear.
  if (!view || !view->source.is(Kind::Concat) || !walk_of(*view)) return {};
  Expr filler;
  while (site.is_private(view->source)) {
    View peeled = *view;
    const Expr padding = peel_padding(peeled);
    if (!padding || (filler && padding != filler)) break;
    filler = padding;
    view = std::move(peeled);
  }
  if (!filler) return {};

  const Expr image = view->source;
  const std::int64_t count = image.type().cell_count();
  const Expr cells = ir::concat(reshape(image, Type(image.type().cell(), {{"k", count}})), filler, "k");
  const Expr index =
      ir::if_else(is_inside(*view), offset_of(*view), value.pool().number(static_cast<double>(count)));
  const Expr form = as_node({cells, view->type, {index}});
  return cheapest({value, form}, image, site);
}

}  // namespace onnx2expr::vespa
