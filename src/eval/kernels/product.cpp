#include "eval/kernels/product.hpp"

#include <algorithm>

namespace onnx2expr::eval {
namespace {

constexpr std::int64_t kUnitColumns = 512;
/// The rows of a unit are read once for each panel of columns, so they should stay in the second cache.
constexpr std::int64_t kUnitLeftCells = 49152;
/// A multiple of the rows that each routine takes at once.
constexpr std::int64_t kRowGroup = 12;
constexpr std::int64_t kLargeUnitRows = 256;

/// Whether the right input is too large, and its panels too scattered, to be read where it lies.
bool is_large(const ProductKernel::Spec& spec) {
  const Product& product = spec.product;
  return spec.form == ProductForm::Matrix && product.left_depth == 1 && product.left_row >= product.depth &&
         product.right_depth >= product.columns && product.rows >= 24 && product.columns >= 128 &&
         product.columns * product.depth >= 131072;
}

}  // namespace

Status ProductKernel::validate(const Spec& spec) {
  const Product& product = spec.product;
  if (product.rows < 1 || product.columns < 1 || product.depth < 1) {
    return std::unexpected("a product needs rows, columns and terms");
  }
  if (spec.form == ProductForm::Dots) {
    if (product.columns != 1 || product.left_depth != 1 || product.right_depth != 1) {
      return std::unexpected("dot products need consecutive terms, and one column");
    }
  } else if (product.right_row != 0) {
    return std::unexpected("the rows of a matrix product share its right input");
  }
  return spec.nest.validate(3);
}

ProductKernel::ProductKernel(Spec spec)
    : spec_(std::move(spec)), routine_(product_routine(spec_.form, spec_.doubles)) {
  const Product& product = spec_.product;
  unit_rows_ = kRowGroup * divide_up(kUnitLeftCells, kRowGroup * product.depth);
  if (const ProductRoutine large = is_large(spec_) ? large_product_routine(spec_.doubles) : nullptr) {
    routine_ = large;
    unit_rows_ = kLargeUnitRows;
  }
  row_parts_ = divide_up(product.rows, unit_rows_);
  column_parts_ = divide_up(product.columns, kUnitColumns);
  units_ = spec_.nest.count() * row_parts_ * column_parts_;
  const auto results = static_cast<double>(spec_.nest.count() * product.rows * product.columns);
  cycles_ = results * static_cast<double>(product.depth) / (spec_.doubles ? 6 : 12);
}

void ProductKernel::run(const Buffers& buffers, Window window) const {
  const Product& whole = spec_.product;
  if (units_ == 1) return routine_(whole, buffers.inputs[0], buffers.inputs[1], buffers.output);
  const std::int64_t cell = spec_.doubles ? 8 : 4;
  const std::int64_t count = row_parts_ * column_parts_;
  for_each_position(spec_.nest, count, window, [&](const Cursor& at, std::int64_t, Window parts) {
    for (std::int64_t each = parts.begin; each < parts.end; ++each) {
      const std::int64_t row = each == 0 ? 0 : each / column_parts_ * unit_rows_;
      const std::int64_t column = each == 0 ? 0 : each % column_parts_ * kUnitColumns;
      Product part = whole;
      part.rows = std::min(unit_rows_, whole.rows - row);
      part.columns = std::min(kUnitColumns, whole.columns - column);
      const std::int64_t left =
          at[0] + row * whole.left_row + (spec_.form == ProductForm::Lanes ? column : 0);
      const std::int64_t right = at[1] + row * whole.right_row + column;
      const std::int64_t output = at[2] + row * whole.output_row + column;
      routine_(part, buffers.inputs[0] + left * cell, buffers.inputs[1] + right * cell,
               buffers.output + output * cell);
    }
  });
}

}  // namespace onnx2expr::eval
