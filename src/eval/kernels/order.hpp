#pragma once

#include "eval/kernels/kernel.hpp"
#include "ir/operators.hpp"

namespace onnx2expr::eval {

/// What needs sorting, for each row of an input without gaps. Median gives one cell for a row. Max and Min
/// give each cell's rank, from the largest or the smallest, with NaN last and ties in their order.
class OrderKernel final : public Kernel {
 public:
  struct Spec {
    bool doubles = false;
    ir::Aggregator aggregator = ir::Aggregator::Median;
    std::int64_t rows = 1;
    std::int64_t columns = 1;
  };

  explicit OrderKernel(const Spec& spec);

  void run(const Buffers& buffers, Window window) const override;

 private:
  Spec spec_;
};

}  // namespace onnx2expr::eval
