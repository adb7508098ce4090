#pragma once

#include "vespa/target.hpp"

/// The forms that only Vespa's C++ engine gains from. Each is in the file of its name.
namespace onnx2expr::vespa {

/// Looks up whole rows, and not cell by cell.
Expr gather_rows(Expr value, const Site& site);
/// Spells masks, saturation and rounding with arithmetic, where Vespa would call a lambda for each cell.
Expr vectorize_lambdas(Expr value, const Site& site);
/// Spells a hidden GELU as a whole, in fewer passes than its erf or tanh would take.
Expr approximate_gelu(Expr value, const Site& site);
/// Spells a hidden softmax as arithmetic. It is in approximate_activations.cpp.
Expr approximate_softmax(Expr value, const Site& site);
/// Spells tanh, and hidden sigmoid, erf, elu and exp of what is never positive, as arithmetic.
Expr approximate_activations(Expr value, const Site& site);
/// Points an index table at one cell of padding, and leaves the image unpadded.
Expr pad_by_index(Expr value, const Site& site);
/// Writes sums, products and slices of the rows of a mapped tensor in the forms that Vespa has fast
/// instructions for.
Expr spell_rows(Expr value, const Site& site);
/// Where each document meets the rows of a query in a layer, the query pads them to one of a few fixed
/// lengths. Vespa's dense instructions are several times as fast.
void pad_query_rows(Dataflow& flow, const Target& target);
/// Spells cellwise max and min as a concat and a reduce, which Vespa vectorizes.
Expr vectorize_extremes(Expr value, const Site& site);
/// Sums rows by multiplying them with ones.
Expr sum_by_product(Expr value, const Site& site);
/// Multiplies a vector of bytes by weights of bytes as such, and not as floats.
Expr narrow_products(Expr value, const Site& site);

/// Whether it is work on a document's floats whose last bits may change.
inline bool may_approximate(Expr value, const Site& site) {
  return site.may_round() && value.type().cell() == CellType::Float && value.uses_document();
}
/// Of forms that are computed from `input`; the first of equals.
Expr cheapest(const std::vector<Expr>& forms, Expr input, const Site& site);

/// The larger or the smaller of each two cells, in the form that Vespa vectorizes. Each side is a number or
/// of `type`. A NaN on the left comes through, and one on the right does not.
Expr extreme_of_pair(Expr left, Expr right, Aggregator extreme, const Type& type);

}  // namespace onnx2expr::vespa
