#include "opt/forms.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::opt {
namespace {

Expr below_cellwise(Expr value, const Site& site) {
  std::vector<Expr> inputs = inputs_of(value);
  bool has_broadcast = false;
  for (Expr& input : inputs) {
    const Expr part = repeated_part(input);
    if (!part) continue;
    input = part;
    has_broadcast = true;
  }
  return has_broadcast ? broadcast(cellwise_on(value, inputs, site.need()), value.type()) : Expr();
}

Expr below_reduce(Expr value, const Site& site) {
  const Expr part = repeated_part(value[0]);
  if (!part || value.is(Aggregator::Count) || value.is(Aggregator::Prod)) return {};
  const Names names = within(value.names(), part.type());
  Expr reduced = (value.is(Kind::Extreme) ? ir::extreme : ir::reduce)(part, value.aggregator(), names);
  if (value.is(Aggregator::Sum)) {
    double copies = 1;
    for (const std::string& name : outside(value.names(), part.type()))
      copies *= static_cast<double>(value[0].type().size_of(name));
    reduced = reduced * copies;
  }
  return broadcast(site.may_round() ? reduced : in_cells(reduced, value.type().cell()), value.type());
}

}  // namespace

Expr sink_broadcasts(Expr value, const Site& site) {
  if (is_cellwise(value)) return below_cellwise(value, site);
  if (value.is(Kind::Contraction)) {
    const Expr terms = below_cellwise(value[0] * value[1], site);
    return terms ? ir::reduce(terms, Aggregator::Sum, value.names()) : Expr();
  }
  if (const Expr part = value.is(Kind::Softmax) ? repeated_part(value[0]) : Expr())
    return outside(value.names(), part.type()).empty()
               ? broadcast(ir::softmax(part, value.names()), value.type())
               : Expr();
  return value.is(Kind::Reduce) || value.is(Kind::Extreme) ? below_reduce(value, site) : Expr();
}

}  // namespace onnx2expr::opt
