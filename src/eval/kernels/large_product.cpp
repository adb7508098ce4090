// On x86 this file is built for AVX2, since Eigen cannot choose its instructions at run time. Under another
// name, its code is never linked in place of the Eigen that an application builds for its own processors.
#define Eigen onnx2expr_eigen
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include "eval/kernels/product.hpp"

namespace onnx2expr::eval {
namespace {

/// Eigen packs blocks of this size on the stack, and so allocates nothing.
constexpr std::int64_t kBlockBytes = EIGEN_STACK_ALLOCATION_LIMIT;
constexpr std::int64_t kBlockDepth = 128;

template <class T>
void multiply(const Product& shape, const T* left, const T* right, T* output) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  const Eigen::Map<const Matrix, 0, Stride> first(left, shape.rows, shape.depth, Stride(shape.left_row));
  const Eigen::Map<const Matrix, 0, Stride> second(right, shape.depth, shape.columns,
                                                   Stride(shape.right_depth));
  Eigen::Map<Matrix, 0, Stride> result(output, shape.rows, shape.columns, Stride(shape.output_row));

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

}  // namespace

void large_float_product(const Product& product, const std::byte* left, const std::byte* right,
                         std::byte* output) {
  multiply(product, as<float>(left), as<float>(right), as<float>(output));
}

void large_double_product(const Product& product, const std::byte* left, const std::byte* right,
                          std::byte* output) {
  multiply(product, as<double>(left), as<double>(right), as<double>(output));
}

}  // namespace onnx2expr::eval
