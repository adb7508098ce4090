#pragma once

#include <array>

#include "eval/kernels/nest.hpp"

namespace onnx2expr::eval {

/// Which way the vectors lie in a sum of products.
enum class ProductForm : std::uint8_t {
  /// Along the columns, which the right input has: a matrix product.
  Matrix,
  /// Along the columns, which both inputs have: a product of its own in each lane.
  Lanes,
  /// Along the sum, with one column: a dot product for each row.
  Dots,
};

/// output[row, column] is the sum over `depth` of left * right. Columns are consecutive cells wherever they
/// occur, and strides are in cells.
struct Product {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
  std::int64_t left_row = 0;
  /// Only dot products step through the right input by rows.
  std::int64_t right_row = 0;
  std::int64_t output_row = 0;
  std::int64_t left_depth = 0;
  std::int64_t right_depth = 0;
};

using ProductRoutine = void (*)(const Product& product, const std::byte* left, const std::byte* right,
                                std::byte* output);

/// A sum of products that never holds the products in memory.
class ProductKernel final : public Kernel {
 public:
  struct Spec {
    bool doubles = false;
    ProductForm form = ProductForm::Matrix;
    Product product;
    /// One step for each product, through the left input, the right input and the output.
    Nest nest{3};
    /// If not 0, the right input is packed as panels of this many columns, one after another. Where that
    /// leaves some columns over, one more panel holds the last ones.
    std::int64_t panel_columns = 0;
  };

  explicit ProductKernel(Spec spec);

  void run(const Buffers& buffers, Window window) const override;

 private:
  void run_part(const Product& part, std::int64_t row, std::int64_t column, std::int64_t right_offset,
                const Cursor& at, const Buffers& buffers) const;

  Spec spec_;
  ProductRoutine routine_;
  std::int64_t unit_rows_;
  std::int64_t row_parts_;
  std::int64_t column_parts_;
  /// Whole vectors that cover the columns which the full panels leave over.
  std::int64_t last_columns_ = 0;
};

/// The best on this processor.
struct ProductRoutines {
  std::array<ProductRoutine, 3> by_form;
  /// `large_product`, or null if the processor lacks the instructions that it was built for.
  ProductRoutine large;
  /// Cells in one vector.
  std::int64_t lanes;
};
ProductRoutines product_routines(bool doubles);

/// Eigen's matrix product, which copies blocks of both inputs to suit the caches. The left input's terms must
/// be consecutive.
template <class T>
void large_product(const Product& shape, const std::byte* left, const std::byte* right, std::byte* output);

}  // namespace onnx2expr::eval
