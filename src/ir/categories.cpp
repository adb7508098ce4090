#include "ir/categories.hpp"

#include <cmath>

#include "ir/build.hpp"

namespace onnx2expr::ir {

bool is_category(Expr node) { return node.is_known() && !std::isnan(node.number()); }

Expr indicator_of(const CategorySet& set) {
  std::vector<Expr> terms;
  if (set.has_nan) terms.push_back(unary(UnaryOp::IsNan, set.source));
  // Infinity has no literal, and so cannot stand in a list.
  std::vector<Expr> listed;
  for (const Expr member : set.members) {
    if (set.members.size() > 1 && std::isfinite(member.number())) {
      listed.push_back(member);
    } else {
      terms.push_back(binary(BinaryOp::Equal, set.source, member));
    }
  }
  if (!listed.empty()) terms.push_back(in(set.source, listed));
  return balanced(BinaryOp::Add, terms);
}

std::optional<CategorySet> as_category_set(Expr indicator) {
  const bool has_nan = indicator.is(BinaryOp::Add) && indicator[0].is(UnaryOp::IsNan);
  const Expr test = has_nan ? indicator[1] : indicator;
  if (!test.is(Kind::In) && !test.is(BinaryOp::Equal)) return std::nullopt;
  if (has_nan && indicator[0][0] != test[0]) return std::nullopt;

  CategorySet set{.source = test[0], .has_nan = has_nan};
  for (const Expr member : test.operands().subspan(1)) {
    if (!is_category(member)) return std::nullopt;
    set.members.push_back(member);
  }
  if (set.members.empty()) return std::nullopt;
  return set;
}

}  // namespace onnx2expr::ir
