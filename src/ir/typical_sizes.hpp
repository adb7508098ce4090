#pragma once

#include <map>
#include <string>

#include "ir/expr.hpp"

/// How large a mapped value is likely to be. Only costs may depend on that.
namespace onnx2expr::ir {

/// The rows of these features, by name. Any other has 32.
void set_typical_lengths(Pool& pool, std::map<std::string, double> lengths);

/// The combinations of labels that it has; 1 for a dense value.
double typical_rows(Expr value);
inline double typical_cells(Expr value) {
  return typical_rows(value) * static_cast<double>(value.type().dense_cell_count());
}

}  // namespace onnx2expr::ir
