#pragma once

#include <vector>

#include "onnx/load/model.hpp"

/// How long ONNX Runtime's CPU kernels take. The figures are nanoseconds, measured with the release and on
/// the machine that docs/performance.md names.
namespace onnx2expr::partition {

/// To schedule one node, and to allocate its result.
inline constexpr double kNodeCost = 175;

/// An input or an output of a node. One that is omitted, or whose shape is not known, is a scalar.
struct Operand {
  std::vector<double> shape;
  ElementType element_type = ElementType::Float;
  bool is_constant = false;

  double cells() const;
  /// A negative axis counts from the end. 1 if there is no such axis.
  double size(std::int64_t axis) const;
};

struct KernelCall {
  const load::Node& node;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;

  const Operand& input(std::size_t position) const;
  const Operand& output() const { return outputs.front(); }
};

/// The bytes of constants that the kernel reads on each call, which a lookup table's are not.
double weight_bytes(const KernelCall& call);

/// Beyond `kNodeCost`. `model_bytes` is the sum of `weight_bytes`, which decides the cache that they come
/// from.
double kernel_cost(const KernelCall& call, double model_bytes);

/// The kernels that stand for several nodes. `rows` is normalized along its last axis.
double layer_norm_cost(const Operand& rows, bool adds_residual);
double gelu_cost(const Operand& input);

}  // namespace onnx2expr::partition
