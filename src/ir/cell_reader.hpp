#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "ir/expr.hpp"

namespace onnx2expr::ir {

/// Gives the cells of closed tensors as scalars, with exactly their values. It looks through data movement,
/// and through cellwise work on tensors that were packed from scalars. Anything else is peeked.
class CellReader {
 public:
  /// `offset` is row-major.
  Expr cell(Expr tensor, std::int64_t offset) { return read(tensor, offset, 0); }
  /// Works out the cell as scalar arithmetic on the cells of features, also where a peek would be faster.
  static CellReader down_to_features();
  /// Also writes out small reductions, until it has read so many cells in all. Of the arithmetic on float
  /// cells, it rounds only that of the tensors which must be exact.
  static CellReader unrolling(std::size_t most_cells, std::function<bool(Expr)> must_be_exact);

 private:
  Expr read(Expr tensor, std::int64_t offset, int depth);
  /// A reader that must be exact gets a float, also from an operand that has not been rounded.
  Expr read_for(Expr reader, Expr operand, const std::map<std::string, std::int64_t>& position, int depth);
  /// Empty if the cell has to be peeked.
  Expr look_through(Expr tensor, std::int64_t offset, int depth);
  Expr look_into(Expr composite, std::int64_t offset, int depth);
  bool must_be_exact(Expr tensor) const;
  Expr compute(Expr tensor, const std::map<std::string, std::int64_t>& position, int depth);
  Expr unroll(Expr reduction, std::map<std::string, std::int64_t> position, int depth);
  /// The scalar as one of the tensor's cells holds it.
  Expr stored_in(Expr tensor, Expr scalar) const;
  Expr resolve_peeks(Expr scalar, int depth);

  bool computes_on_peeks_ = false;
  std::size_t most_cells_to_unroll_ = 0;
  std::function<bool(Expr)> must_be_exact_;
  /// The composite node that each part of a definition belongs to.
  std::unordered_map<Expr, Expr> wholes_;
  std::map<std::pair<std::uint32_t, std::int64_t>, Expr> cells_;
};

}  // namespace onnx2expr::ir
