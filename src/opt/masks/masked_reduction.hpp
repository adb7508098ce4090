#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "opt/masks/tails.hpp"

namespace onnx2expr::opt {

/// Whether the input's type, name or uses say that it switches other values on and off.
bool is_mask(const ir::Input& input);
/// A literal whose cells are comparisons, as those of each position with a length.
inline bool is_list_of_tests(Expr value) {
  return value.is(Kind::Literal) && std::ranges::all_of(value.operands(), &Expr::is_truth);
}

/// A sum, a mean or an extreme along rows that a mask switches off, with the padding that makes its last
/// terms all alike. Where those are not zeros in a sum or -inf in a maximum, one of them stands for the rest.
class MaskedReduction {
 public:
  /// `inputs` are the program's.
  static std::optional<MaskedReduction> find(const Rows& top, std::span<const ir::Input> inputs);

  Expr value() const { return top_.value; }
  std::int64_t row_count() const { return top_.count(); }
  const Padding& mask() const { return tails_.paddings().front(); }

  /// The reduction from so many rows.
  Expr on_first(std::int64_t count) const;
  /// Whether that is the whole reduction, given that the one from `longer` rows is.
  Expr may_use_first(std::int64_t count, std::int64_t longer) const;
  /// The part of that test which fails for a document with no padding.
  Expr mask_allows_first(std::int64_t count) const;
  /// Each step toward the reduction, on so many rows.
  std::map<Rows, Expr> steps_on_first(std::int64_t count) const;

 private:
  MaskedReduction(Rows top, RowGraph graph, Tails tails, std::span<const ir::Input> inputs);

  /// A softmax along the rows in which the tail has a share.
  bool weighs_tail(const Rows& rows) const;
  bool is_tail_neutral() const;
  /// For each of the first rows, how many rows it stands for.
  Expr multiplicities(const Rows& rows, std::int64_t count) const;
  /// The first row that must be padding, if so many rows are to serve.
  std::int64_t tail_after(std::int64_t count) const;
  Expr is_padded(const Padding& padding, std::int64_t begin, std::int64_t end) const;

  Rows top_;
  RowGraph graph_;
  Tails tails_;
  std::span<const ir::Input> inputs_;
};

}  // namespace onnx2expr::opt
