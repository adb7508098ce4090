#pragma once

#include <optional>
#include <vector>

#include "ir/expr.hpp"

/// FastForest cannot test for membership, so a categorical split reads a derived feature of 0 or 1.
namespace onnx2expr::ir {

struct CategorySet {
  Expr source;
  /// Numbers or Strings, and at least one.
  std::vector<Expr> members;
  bool has_nan = false;
};

/// Whether a set can have it as a member.
bool is_category(Expr node);

/// 1 where the source is in the set, and 0 elsewhere.
Expr indicator_of(const CategorySet& set);
std::optional<CategorySet> as_category_set(Expr indicator);

}  // namespace onnx2expr::ir
