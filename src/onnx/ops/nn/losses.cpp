#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {

void register_losses(Registry& registry) {
  registry.expand("NegativeLogLikelihoodLoss");
  registry.expand("SoftmaxCrossEntropyLoss");
}

}  // namespace onnx2expr::ops
