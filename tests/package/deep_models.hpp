#pragma once

#include <string>

/// The bytes of ONNX models with seeded weights, as deep as users bring them.
namespace onnx2expr::testing {

/// Gemm and Relu layers over `x`, each with weights of its own, and one number out.
std::string deep_mlp(int layers);

/// An encoder over the embeddings `x`, in the operators that PyTorch exports, and one number out.
std::string deep_transformer(int layers);

}  // namespace onnx2expr::testing
