#pragma once

#include "eval/kernels/nest.hpp"
#include "ir/operators.hpp"

namespace onnx2expr::eval {

/// Rows of consecutive results, each from `count` cells that lie `stride` apart. Strides are in cells.
struct Reduction {
  std::int64_t rows = 1;
  std::int64_t row_stride = 0;
  std::int64_t count = 1;
  std::int64_t stride = 0;
  std::int64_t columns = 1;
};

using ReduceRoutine = void (*)(const Reduction& reduction, const std::byte* input, std::byte* output);

/// Sums, multiplies, or takes the largest or smallest along one axis, to an output without gaps.
class ReduceKernel final : public Kernel {
 public:
  struct Spec {
    bool doubles = false;
    ir::Aggregator aggregator = ir::Aggregator::Sum;
    std::int64_t count = 1;
    std::int64_t stride = 0;
    /// One step for each result, through the input.
    Nest nest{1};
  };

  explicit ReduceKernel(Spec spec);

  void run(const Buffers& buffers, Window window) const override;

 private:
  Nest outer_;
  Reduction whole_;
  ReduceRoutine routine_;
  std::int64_t cell_bytes_;
  /// A unit is some rows, or if there is only one, some of its columns.
  std::int64_t unit_size_ = 1;
  std::int64_t parts_ = 1;
};

}  // namespace onnx2expr::eval
