#pragma once

#include <map>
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

/// Tests for sets of one source in a few steps of arithmetic. A set is a bit for each category, in whole
/// numbers. Each is multiplied by a scale that puts the source's own bit just behind the binary point.
class CategoryBits {
 public:
  /// All sets come before the first test.
  void add(const CategorySet& set);
  /// At least 0.5 where the source is in the set, and less elsewhere.
  Expr test_for(const CategorySet& set);

 private:
  /// The positions of the set's categories. One that is new gets the next.
  std::vector<std::size_t> positions_of(const CategorySet& set);

  /// By position: 1 where the source is that category, and 0 elsewhere.
  std::vector<Expr> matches_;
  std::map<std::uint32_t, std::size_t> positions_;
  std::map<double, Expr> spellings_;
  std::vector<Expr> scales_;
};

/// The scales that such a test reads; none for any other value.
std::vector<Expr> scales_of_bit_test(Expr test);

}  // namespace onnx2expr::ir
