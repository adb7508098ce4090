#pragma once

#include <map>
#include <string>

#include "support/reference.hpp"

namespace onnx2expr::testing {

/// The cells of each row, by its labels. A dense value has one row with none.
using RowCells = std::map<ir::Names, Cells>;

/// For a value as the evaluator takes and gives it.
RowCells rows_of(const ir::Type& type, const Tensor& value);

/// What an expression that reads no feature means, one row at a time and with no thought for speed.
RowCells reference_rows(ir::Expr expression);

/// Where the first row differs, or "".
std::string first_difference(const RowCells& actual, const RowCells& expected, double tolerance = 0);

}  // namespace onnx2expr::testing
