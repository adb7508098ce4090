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
  return spec.form == ProductForm::Matrix && spec.panel_columns == 0 && product.left_depth == 1 &&
         product.left_row >= product.depth && product.right_depth >= product.columns && product.rows >= 24 &&
         product.columns >= 128 && product.columns * product.depth >= 131072;
}

}  // namespace

ProductKernel::ProductKernel(Spec spec) : spec_(std::move(spec)) {
  const Product& product = spec_.product;
  const ProductRoutines routines = product_routines(spec_.doubles);
  const bool has_dots = spec_.form == ProductForm::Dots;
  require(product.rows >= 1 && product.columns >= 1 && product.depth >= 1,
          "a product needs rows, columns and terms");
  require(!has_dots || (product.columns == 1 && product.left_depth == 1 && product.right_depth == 1),
          "dot products need consecutive terms, and one column");
  require(has_dots || product.right_row == 0, "the rows of a matrix product share its right input");
  spec_.nest.validate(3);
  routine_ = routines.by_form[std::to_underlying(spec_.form)];
  unit_rows_ = kRowGroup * divide_up(kUnitLeftCells, kRowGroup * product.depth);
  if (is_large(spec_) && routines.large != nullptr) {
    routine_ = routines.large;
    unit_rows_ = kLargeUnitRows;
  }
  row_parts_ = divide_up(product.rows, unit_rows_);
  column_parts_ = divide_up(product.columns, kUnitColumns);
  if (spec_.panel_columns != 0) {
    const std::int64_t lanes = routines.lanes;
    require(spec_.form == ProductForm::Matrix && product.columns >= spec_.panel_columns &&
                spec_.panel_columns % lanes == 0,
            "panels are whole vectors of a matrix's columns");
    column_parts_ = product.columns / spec_.panel_columns;
    last_columns_ = lanes * divide_up(product.columns % spec_.panel_columns, lanes);
  }
  units_ = spec_.nest.count() * row_parts_ * column_parts_;
  const auto results = static_cast<double>(spec_.nest.count() * product.rows * product.columns);
  cycles_ = results * static_cast<double>(product.depth) / (spec_.doubles ? 6 : 12);
}

void ProductKernel::run_part(const Product& part, std::int64_t row, std::int64_t column,
                             std::int64_t right_offset, const Cursor& at, const Buffers& buffers) const {
  const std::int64_t cell = spec_.doubles ? 8 : 4;
  const std::int64_t left = at[0] + row * part.left_row + (spec_.form == ProductForm::Lanes ? column : 0);
  const std::int64_t right = at[1] + row * part.right_row + right_offset;
  const std::int64_t output = at[2] + row * part.output_row + column;
  routine_(part, buffers.inputs[0] + left * cell, buffers.inputs[1] + right * cell,
           buffers.output + output * cell);
}

void ProductKernel::run(const Buffers& buffers, Window window) const {
  const Product& whole = spec_.product;
  const std::int64_t panel = spec_.panel_columns;
  if (units_ == 1 && panel == 0) return routine_(whole, buffers.inputs[0], buffers.inputs[1], buffers.output);
  for_each_position(
      spec_.nest, row_parts_ * column_parts_, window, [&](const Cursor& at, std::int64_t, Window parts) {
        for (std::int64_t each = parts.begin; each < parts.end; ++each) {
          const std::int64_t row = row_parts_ == 1 ? 0 : each / column_parts_ * unit_rows_;
          const std::int64_t across = row_parts_ == 1 ? each : each % column_parts_;
          const std::int64_t column = across * (panel == 0 ? kUnitColumns : panel);
          Product part = whole;
          part.rows = std::min(unit_rows_, whole.rows - row);
          part.columns = panel == 0 ? std::min(kUnitColumns, whole.columns - column) : panel;
          run_part(part, row, column, panel == 0 ? column : column * whole.depth, at, buffers);
          if (last_columns_ == 0 || across + 1 < column_parts_) continue;
          // These overlap the panel before, so they belong to its unit.
          part.columns = last_columns_;
          const std::int64_t last_panel = column_parts_ * panel * whole.depth;
          run_part(part, row, whole.columns - last_columns_, last_panel + panel - last_columns_, at, buffers);
        }
      });
}

}  // namespace onnx2expr::eval
