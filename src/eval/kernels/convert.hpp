#pragma once

#include "eval/kernels/kernel.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr::eval {

/// Rounds consecutive cells to float or double.
class ConvertKernel final : public Kernel {
 public:
  struct Spec {
    ElementType from = ElementType::Float;
    ElementType to = ElementType::Double;
    std::int64_t cells = 0;
  };

  /// The types that the kernel reads: those that inputs usually have.
  static bool reads(ElementType type);

  explicit ConvertKernel(const Spec& spec);

  void run(const Buffers& buffers, Window window) const override;

  using Routine = void (*)(const std::byte* from, std::byte* to, std::int64_t begin, std::int64_t end);

 private:
  std::int64_t cells_;
  Routine routine_;
};

}  // namespace onnx2expr::eval
