#include <algorithm>

#include "opt/forms.hpp"
#include "opt/rules.hpp"
#include "opt/stage/parts.hpp"

namespace onnx2expr::opt {
namespace {

bool has_early_half(Expr concat) { return concat[0].uses_document() != concat[1].uses_document(); }

/// The first input that reads the document, if all such are concats of one shape with one seam.
Expr shared_concat(std::span<const Expr> inputs) {
  const auto first = std::ranges::find_if(inputs, &Expr::uses_document);
  if (first == inputs.end() || !first->is(Kind::Concat)) return {};
  const Expr concat = *first;
  const auto is_alike = [&](Expr input) {
    if (!input.uses_document()) return outside(input.type().names(), concat.type()).empty();
    return input.is(Kind::Concat) && input.name() == concat.name() &&
           input.type().dimensions() == concat.type().dimensions() &&
           input[0].type().dimensions() == concat[0].type().dimensions() &&
           input[1].type().dimensions() == concat[1].type().dimensions();
  };
  const auto is_whole = [&](Expr half) {
    return half.type().without({concat.name()}).dimensions() ==
           concat.type().without({concat.name()}).dimensions();
  };
  return std::ranges::all_of(inputs, is_alike) && std::ranges::all_of(concat.operands(), is_whole) ? concat
                                                                                                   : Expr();
}

/// What each input holds on one side of the concat's seam.
std::vector<Expr> halves_of(std::vector<Expr> inputs, Expr concat, std::size_t side) {
  const std::string& dimension = concat.name();
  const std::int64_t begin = side == 0 ? 0 : concat[0].type().size_of(dimension);
  const std::int64_t size = concat[side].type().size_of(dimension);
  for (Expr& input : inputs) {
    if (input.uses_document()) {
      input = in_cells(input[side], input.type().cell());
    } else if (input.type().has(dimension)) {
      input = slice(input, dimension, begin, size);
    }
  }
  return inputs;
}

/// A scalar has no cells of its own, and takes on those of the other half only if they are floats or doubles.
bool can_split(Expr step, Expr concat) {
  const auto is_part = [&](Expr half) {
    return half.type().size_of(concat.name()) > 1 || !half.type().has(concat.name());
  };
  const auto scalars = std::ranges::count_if(concat.operands(), &Expr::is_scalar);
  return std::ranges::all_of(concat.operands(), is_part) &&
         (scalars == 0 ||
          (scalars == 1 && !step.is(Kind::CellCast) && step.type().cell() == concat.type().cell()));
}

Expr by_parts(Expr step, const std::vector<Expr>& inputs, Need need, int depth) {
  const Expr concat = depth < kDeepestPart ? shared_concat(inputs) : Expr();
  if (!concat || !can_split(step, concat) || (depth > 0 && !mixes_query_and_document(concat)))
    return cellwise_on(step, inputs, need);
  const Expr left = by_parts(step, halves_of(inputs, concat, 0), need, depth + 1);
  const Expr right = by_parts(step, halves_of(inputs, concat, 1), need, depth + 1);
  return ir::concat(left, right, concat.name());
}

}  // namespace

// The step would also hide the concat from a layer after it, which `split_linear` could then not split.
Expr split_cellwise(Expr value, const Site& site) {
  if (!is_cellwise(value)) return {};
  const std::vector<Expr> inputs = inputs_of(value);
  const Expr concat = shared_concat(inputs);
  if (!concat || !can_split(value, concat)) return {};
  // A scale or a shift of one half takes no more instructions than that of the whole.
  const bool is_free = value.is(Kind::Binary) && site.is_private(concat) && has_early_half(concat) &&
                       !std::ranges::all_of(inputs, &Expr::uses_features) &&
                       std::ranges::none_of(concat.operands(), &Expr::is_scalar);
  return is_free || mixes_query_and_document(concat) ? by_parts(value, inputs, site.need(), 0) : Expr();
}

}  // namespace onnx2expr::opt
