#pragma once

#include <vector>

#include "eval/kernels/copy_routines.hpp"
#include "eval/kernels/formula.hpp"
#include "eval/kernels/nest.hpp"

namespace onnx2expr::eval {

/// A formula over inputs with any strides, to an output without gaps. It works in strips that fit the first
/// cache: an input whose cells are not consecutive there is first copied so that they are.
class CellwiseKernel final : public Kernel {
 public:
  struct Spec {
    bool doubles = false;
    Formula formula;
    /// One step for each cell, through every input.
    Nest nest{0};
  };

  explicit CellwiseKernel(Spec spec);

  void run(const Buffers& buffers, Window window) const override;

 private:
  enum class Access : std::uint8_t { Direct, Uniform, Copied };

  struct Input {
    Access access = Access::Direct;
    std::int64_t row_bytes = 0;
    std::int64_t column_bytes = 0;
    PlaneRoutine routine = nullptr;
  };

  struct Strip;

  Plane plane_of(const Input& input, std::int64_t rows, std::int64_t columns) const;
  void prepare(std::size_t input, const std::byte* cells, std::int64_t rows, std::int64_t columns,
               Strip& strip) const;

  Nest outer_;
  Code code_;
  Machine machine_;
  std::vector<Input> inputs_;
  std::int64_t cell_bytes_;
  std::int64_t rows_ = 1;
  std::int64_t columns_ = 1;
  /// A strip is several whole rows, or part of one.
  std::int64_t strip_rows_ = 1;
  std::int64_t strip_columns_ = 1;
  std::int64_t strips_ = 1;
};

}  // namespace onnx2expr::eval
