// On x86 this file is built for AVX2, since Eigen cannot choose its instructions at run time. Under another
// name, its code is never linked in place of the Eigen that an application builds for its own processors.
#define Eigen onnx2expr_eigen
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include "eval/kernels/product.hpp"

namespace onnx2expr::eval {

/// Eigen packs blocks of this size on the stack, and so allocates nothing.
constexpr std::int64_t kBlockBytes = EIGEN_STACK_ALLOCATION_LIMIT;
constexpr std::int64_t kBlockDepth = 128;

template <class T>
void large_product(const Product& shape, const std::byte* left, const std::byte* right, std::byte* output) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  const Eigen::Map<const Matrix, 0, Stride> first(as<T>(left), shape.rows, shape.depth,
                                                  Stride(shape.left_row));
  const Eigen::Map<const Matrix, 0, Stride> second(as<T>(right), shape.depth, shape.columns,
                                                   Stride(shape.right_depth));
  Eigen::Map<Matrix, 0, Stride> result(as<T>(output), shape.rows, shape.columns, Stride(shape.output_row));

  constexpr std::int64_t kSide = kBlockBytes / kBlockDepth / static_cast<std::int64_t>(sizeof(T));
  result.setZero();
  for (std::int64_t row = 0; row < shape.rows; row += kSide) {
    const std::int64_t rows = Eigen::numext::mini(+kSide, shape.rows - row);
    for (std::int64_t column = 0; column < shape.columns; column += kSide) {
      const std::int64_t columns = Eigen::numext::mini(+kSide, shape.columns - column);
      for (std::int64_t term = 0; term < shape.depth; term += kBlockDepth) {
        const std::int64_t terms = Eigen::numext::mini(+kBlockDepth, shape.depth - term);
        result.block(row, column, rows, columns).noalias() +=
            first.block(row, term, rows, terms) * second.block(term, column, terms, columns);
      }
    }
  }
}

template void large_product<float>(const Product&, const std::byte*, const std::byte*, std::byte*);
template void large_product<double>(const Product&, const std::byte*, const std::byte*, std::byte*);

}  // namespace onnx2expr::eval
