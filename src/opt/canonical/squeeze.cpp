#include <algorithm>

#include "ir/rounding.hpp"
#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "opt/needs.hpp"
#include "opt/passes.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

/// Listing so many cells again, where a list has another reader, takes no longer than a product with ones.
constexpr std::int64_t kFewCells = 4;

Names unit_dimensions(const Type& type) { return type.without(moving_names(type)).names(); }

Type squeezed(const Type& type) { return type.without(unit_dimensions(type)); }

/// For a value whose inside we leave as it is.
Expr squeezed_afterwards(Expr value) {
  const Names units = unit_dimensions(value.type());
  // Vespa copies nothing for a sum over one cell, but it widens small cells and gives a scalar slowly.
  if (value.type().cell() <= CellType::Float && !squeezed(value.type()).is_scalar()) {
    return ir::reduce(value, Aggregator::Sum, units);
  }
  ir::Address address;
  for (const std::string& name : units) address.emplace_back(name, value.pool().number(0));
  return ir::peek(value, std::move(address));
}

Expr squeezed_peek(Expr peek, std::span<const Expr> operands, const Type& domain) {
  const Expr source = operands[0];
  ir::Address address;
  std::vector<Expr> unchecked;
  for (std::size_t i = 0; i < peek.names().size(); ++i) {
    if (source.type().has(peek.names()[i])) {
      address.emplace_back(peek.names()[i], operands[i + 1]);
    } else if (const auto table = tabulate(operands[i + 1], domain); !table || !table->is_within(1)) {
      unchecked.push_back(operands[i + 1]);
    }
  }
  Expr result = ir::peek(source, std::move(address));
  for (const Expr index : unchecked) {
    const Expr is_inside = ir::binary(BinaryOp::Less, ir::unary(UnaryOp::Fabs, index), 1);
    result = ir::if_else(is_inside, result, ir::fill(peek.pool(), result.type(), 0));
  }
  return result;
}

Expr squeezed_view(Expr view, Expr source) {
  ir::Address zeros;
  for (const std::string& name : unit_dimensions(view.type()))
    zeros.emplace_back(name, view.pool().number(0));
  std::vector<Expr> indices;
  for (const std::string& name : source.type().names())
    indices.push_back(ir::substitute_indices(view[1 + view[0].type().axis_of(name)], zeros));
  return ir::view(squeezed(view.type()), source, indices);
}

class Squeezer {
 public:
  explicit Squeezer(Dataflow& flow) : needs_(needs_of(flow)) {
    const std::vector<Expr> order = schedule(flow.root_values());
    for (const Expr value : order) images_[value] = image_of(value);
    adopt(flow, order, images_, [&](Expr root) { return images_.at(root); });
  }

 private:
  Expr image_of(Expr value) {
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = images_.at(input);
    if (is_cellwise(value)) return cellwise_on(value, inputs, needs_.at(value));
    const Type type = squeezed(value.type());
    const CellType cell = value.type().cell();
    switch (value.kind()) {
      case Kind::Feature: return squeezed_afterwards(value);
      case Kind::Constant: return type == value.type() ? value : value.pool().constant(type, value.value());
      case Kind::Literal: return in_cells(ir::literal(type, inputs), cell);
      case Kind::Peek:
        // One cell of a feature is read as it stands.
        if (value.is_scalar() && value[0].is(Kind::Feature) && as_view(value)) return value;
        return squeezed_peek(value, inputs, {});
      case Kind::View: return squeezed_view(value, inputs[0]);
      case Kind::Contraction: {
        const Expr terms = cellwise_on(value[0] * value[1], inputs, needs_.at(value));
        const Names names = within(value.names(), terms.type());
        return stored(value, terms.is(BinaryOp::Mul) ? ir::contraction(terms[0], terms[1], names)
                                                     : ir::reduce(terms, Aggregator::Sum, names));
      }
      case Kind::Extreme:
        return ir::extreme(inputs[0], value.aggregator(), within(value.names(), inputs[0].type()));
      case Kind::Softmax: return ir::softmax(inputs[0], within(value.names(), type));
      case Kind::Reduce: return reduced(value, inputs[0]);
      case Kind::Rename: return ir::rename_all(inputs[0], within(value.names(), type));
      case Kind::Generate: return generated(value, inputs);
      case Kind::Concat:
        if (inputs[0].is_scalar() && inputs[1].is_scalar()) return ir::literal(type, inputs);
        // A scalar takes on the cells of the other side, so that side must have the right ones.
        return ir::concat(ir::cell_cast(inputs[0], cell), ir::cell_cast(inputs[1], cell), value.name());
      default: return with_inputs(value, inputs);
    }
  }

  Expr reduced(Expr value, Expr input) {
    const Names names = within(value.names(), input.type());
    if (names.empty() && value.is(Aggregator::Count))
      return ir::fill(value.pool(), squeezed(value.type()), 1);
    return stored(value, ir::reduce(input, value.aggregator(), names));
  }

  /// The result in the cells that the value had.
  Expr stored(Expr value, Expr result) {
    const bool may_stay_double = result.is_scalar() && needs_.at(value) != Need::Exact;
    return may_stay_double ? result : in_cells(result, value.type().cell());
  }

  Expr generated(Expr value, std::vector<Expr> inputs) {
    if (has_open_tensors(value)) {
      const std::vector<Expr> originals = inputs_of(value);
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = unsqueeze(inputs[i], originals[i].type());
      return squeezed_afterwards(with_inputs(value, inputs));
    }
    const Type type = squeezed(value.type());
    const Expr body = rebuild_body(value[0], [&](Expr node, std::span<const Expr> operands) {
      if (node.is_closed()) return images_.at(node);
      if (node.is(Kind::Index)) return type.has(node.name()) ? node : node.pool().number(0);
      return node.is(Kind::Peek) ? squeezed_peek(node, operands, type) : ir::with_operands(node, operands);
    });
    return in_cells(ir::generate(type, body), value.type().cell());
  }

  std::unordered_map<Expr, Need> needs_;
  Images images_;
};

}  // namespace

void squeeze(Dataflow& flow, const Target& /*target*/) { const Squeezer squeezer(flow); }

Expr unsqueeze(Expr value, const Type& type) {
  if (value.type() == type) return value;
  if (value.is_scalar()) {
    const Expr cell = type.cell() == CellType::Float ? without_rounding(value) : value;
    return ir::literal(type, {&cell, 1});
  }
  if (value.is(Kind::Literal) && value.type().cell() == type.cell() && type.cell_count() <= kFewCells)
    return ir::literal(type, value.operands());
  if (value.is(Kind::Constant)) return value.pool().constant(type, value.value());
  if (value.is(Kind::Generate) && !has_open_tensors(value)) return ir::generate(type, value[0]);
  if (value.is(Kind::View)) return ir::view(type, value[0], value.operands().subspan(1));
  const Type units = type.without(value.type().names()).with_cell(ir::decay(type.cell()));
  return ir::cell_cast(value * ir::fill(value.pool(), units, 1), type.cell());
}

void unsqueeze_roots(Dataflow& flow, std::span<const Expr> before) {
  const std::vector<Expr> order = schedule(flow.root_values());
  Images unchanged;
  for (const Expr value : order) unchanged.emplace(value, value);
  auto old = before.begin();
  adopt(flow, order, unchanged, [&](Expr root) { return unsqueeze(root, old++->type()); });
}

}  // namespace onnx2expr::opt
