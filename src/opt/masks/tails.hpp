#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "opt/masks/rows.hpp"

/// What is certain about the last rows of each value, its tail, when those of some sources are padding.
namespace onnx2expr::opt {

/// A value that has this number throughout its tail. The program tests for that at run time.
struct Padding {
  Rows rows;
  double number = 0;
};

struct Tail {
  /// Each row is like the others.
  bool is_even = false;
  /// The one number in all of its cells.
  std::optional<double> number;
};

class Tails {
 public:
  Tails(const RowGraph& graph, std::vector<Padding> paddings);

  /// For a reduction along the rows, the tail of its terms.
  const Tail& of(const Rows& rows) const { return tails_.at(rows); }
  const std::vector<Padding>& paddings() const { return paddings_; }
  /// Whether the paddings switch off other rows: by a select, a factor of 0, or a vast term.
  bool masks_rows() const { return masks_rows_; }

 private:
  Tail follow(const Rows& rows, std::span<const Rows> inputs);
  Tail of_operand(const Rows& user, Expr operand) const;
  Tail of_lambda(const Rows& rows);
  Tail of_pair(const Rows& rows, BinaryOp op);

  std::vector<Padding> paddings_;
  std::map<Rows, Tail> tails_;
  bool masks_rows_ = false;
};

}  // namespace onnx2expr::opt
