#pragma once

#include <optional>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// A generate that reads whole rows of a table, at positions known only at run time.
struct Gather {
  /// Its row dimensions have the names that they have in the result.
  Expr table;
  /// The other dimensions of the table, with the index into each.
  ir::Address address;
  /// The dimensions of the result that the indices use.
  Type lookups;

  Type row_type() const;
  Expr as_generate() const;
  /// The same lookups in the table times the weights. Empty unless both are constants, the weights are the
  /// same for each lookup, and the product is quick to compute.
  std::optional<Gather> times(Expr weights, const Names& summed) const;
};

std::optional<Gather> as_gather(Expr value);

}  // namespace onnx2expr::opt
