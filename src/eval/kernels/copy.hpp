#pragma once

#include <vector>

#include "eval/kernels/copy_routines.hpp"
#include "eval/kernels/nest.hpp"

namespace onnx2expr::eval {

/// Moves cells of any type: slices, transposes, and with source strides of 0, tiles and fills.
class CopyKernel final : public Kernel {
 public:
  struct Spec {
    std::int64_t cell_bytes = 0;
    /// Steps through the output and the input.
    Nest nest{2};
  };

  explicit CopyKernel(const Spec& spec);

  void run(const Buffers& buffers, Window window) const override;

 private:
  struct Outer {
    ByteLoop loop;
    /// The loop repeats a block of the output that has no gaps: later steps copy the first.
    bool repeats = false;
  };

  void copy_from(std::size_t level, std::int64_t steps, std::byte* to, const std::byte* from) const;

  std::vector<Outer> outer_;
  Plane plane_;
  PlaneRoutine routine_ = nullptr;
  RepeatRoutine repeat_ = nullptr;
  /// Steps of the outermost loop in one unit.
  std::int64_t unit_steps_ = 1;
};

}  // namespace onnx2expr::eval
