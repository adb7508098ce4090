#include <algorithm>
#include <cmath>

#include "ir/facts.hpp"
#include "ir/rounding.hpp"
#include "opt/forms.hpp"
#include "opt/rules.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::int64_t kWholeFloats = std::int64_t{1} << 24;
constexpr int kDeepestFormula = 6;

/// Adding +0 turns -0 into +0, which a later division would tell apart.
bool adds_nothing(Expr term, Expr other, const Site& site) {
  // A sum of products has no promised order, and so its zero has no promised sign.
  return term.is_number(0) && (std::signbit(term.number()) || site.need() == Need::Hidden ||
                               (as_linear(other) && site.may_round()));
}

Expr without_neutral_operand(Expr value, const Site& site) {
  const Expr left = value[0];
  const Expr right = value[1];
  if (right.is_number(1) && (value.is(BinaryOp::Mul) || value.is(BinaryOp::Div) || value.is(BinaryOp::Pow)))
    return left;
  if (left.is_number(1) && value.is(BinaryOp::Mul)) return right;
  if (value.is(BinaryOp::Add) && adds_nothing(right, left, site)) return left;
  if (value.is(BinaryOp::Add) && adds_nothing(left, right, site)) return right;
  if (value.is(BinaryOp::Sub) && right.is(Kind::Number) && adds_nothing(-right, left, site)) return left;
  if (value.is(BinaryOp::Max) && right.is_number(-INFINITY)) return left;
  if (value.is(BinaryOp::Min) && right.is_number(INFINITY)) return left;
  return {};
}

bool holds_all_of(CellType wide, CellType narrow) { return wide <= CellType::Float && wide <= narrow; }

Expr cell_of_literal(Expr peek) {
  const Type& type = peek[0].type();
  const std::vector<std::int64_t> strides = strides_of(type.shape());
  std::int64_t offset = 0;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!peek[axis + 1].is(Kind::Number)) return {};
    offset += static_cast<std::int64_t>(peek[axis + 1].number()) * strides[axis];
  }
  return in_cells(peek[0][offset], type.cell());
}

/// Every lowering gives whole numbers as indices, and a float holds all that are in range.
Expr with_unrounded_indices(Expr peek) {
  if (!peek[0].type().is_dense() || peek[0].type().cell_count() > kWholeFloats) return peek;
  std::vector<Expr> operands(peek.operands().begin(), peek.operands().end());
  for (Expr& index : std::span(operands).subspan(1)) {
    if (index.is_closed()) index = without_rounding(index);
  }
  return ir::with_operands(peek, operands);
}

/// Whether each cell of the value is NaN where that of `source` is.
bool takes_nan_from(Expr value, Expr source, int depth) {
  if (value == source) return true;
  const bool is_arithmetic = value.is(BinaryOp::Add) || value.is(BinaryOp::Sub) || value.is(BinaryOp::Mul);
  return is_arithmetic && depth > 0 && std::ranges::any_of(value.operands(), [&](Expr operand) {
           return takes_nan_from(operand, source, depth - 1);
         });
}

/// A gate times a state of 0, as in a GRU's first step, adds only the gate's NaN. The other term has that
/// too.
Expr without_closed_gate(Expr sum, const Site& site) {
  if (!sum.is(BinaryOp::Add) || site.need() != Need::Hidden) return {};
  for (const int side : {0, 1}) {
    const Expr term = sum[side];
    const Expr other = sum[1 - side];
    if (term.is(BinaryOp::Mul) && term[1].is_number(0) && other.type() == sum.type() &&
        takes_nan_from(other, term[0], kDeepestFormula) && range_of(term[0]).magnitude() <= 1) {
      return other;
    }
  }
  return {};
}

/// The map or join, less the factors of 1 in its lambda.
Expr without_unit_factors(Expr value) {
  const Expr body = rebuild_body(value.operands().back(), [](Expr node, std::span<const Expr> operands) {
    if (operands.empty()) return node;
    return node.is(BinaryOp::Mul) && operands[1].is_number(1) ? operands[0]
                                                              : ir::with_operands(node, operands);
  });
  std::vector<Expr> operands = inputs_of(value);
  operands.push_back(body);
  return ir::with_operands(value, operands);
}

}  // namespace

Expr drop_identities(Expr value, const Site& site) {
  if (value.is(Kind::Binary)) {
    if (const Expr kept = without_neutral_operand(value, site))
      return ir::cell_cast(kept, value.type().cell());
    if (const Expr kept = without_closed_gate(value, site)) return kept;
  }
  if (value.is(Kind::Map) || value.is(Kind::Join)) return without_unit_factors(value);
  if (value.type().cell() == CellType::Float && (value.is(Kind::Binary) || value.is(Kind::Literal))) {
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = without_rounding(input);
    return with_inputs(value, inputs);
  }
  if (value.is(Kind::CellCast) && value[0].is(Kind::CellCast) &&
      (value[0][0].is_truth() || holds_all_of(value[0].type().cell(), value[0][0].type().cell()))) {
    return ir::cell_cast(value[0][0], value.type().cell());
  }
  if (value.is(Kind::Rounding) && site.may_round() && facts_of(value[0]).is_from_floats) return value[0];
  if (value.is(UnaryOp::IsNan)) return unary(UnaryOp::IsNan, without_rounding(value[0]));
  if (value.is(Kind::Peek) && value.is_scalar() && value[0].is(Kind::Literal)) return cell_of_literal(value);
  if (value.is(Kind::Peek)) return with_unrounded_indices(value);
  if (value.is(Kind::Generate) && value[0].is(Kind::Peek))
    return ir::generate(value.type(), with_unrounded_indices(value[0]));
  return value.is(Kind::If) && value[1] == value[2] ? value[1] : Expr();
}

}  // namespace onnx2expr::opt
