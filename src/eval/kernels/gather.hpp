#pragma once

#include <vector>

#include "eval/kernels/copy_routines.hpp"
#include "eval/kernels/nest.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr::eval {

/// Copies runs of cells from the places that indices name, to an output without gaps. The first input holds
/// the cells, and each further one an index. An index is cut toward zero; out of range, it gives zeros.
class GatherKernel final : public Kernel {
 public:
  struct Index {
    /// Float, Double, Int32 or Int64.
    ElementType type = ElementType::Double;
    /// Of the axis that it picks along.
    std::int64_t size = 0;
    std::int64_t stride = 0;
  };

  struct Spec {
    std::int64_t cell_bytes = 0;
    std::int64_t run_cells = 1;
    std::vector<Index> indices;
    /// A negative index counts from the end.
    bool wraps = false;
    /// One step for each run, through every input.
    Nest nest{0};
  };

  explicit GatherKernel(Spec spec);

  void run(const Buffers& buffers, Window window) const override;

 private:
  void add_index(std::size_t index, const std::byte* cells, std::int64_t first, std::int64_t* offsets,
                 std::int64_t count) const;

  Spec spec_;
  Nest::Loop inner_;
  std::int64_t unit_runs_;
  std::int64_t parts_;
  PickRoutine pick_;
  /// The indices are the same at each position of the outer loops.
  bool repeats_offsets_;
};

}  // namespace onnx2expr::eval
