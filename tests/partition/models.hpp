#pragma once

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <random>

#include "onnx2expr/onnx2expr.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {

/// Seeded values between -`size` and `size`.
inline Tensor weights(const Shape& shape, double size = 0.1, ElementType type = ElementType::Float) {
  std::mt19937 random(static_cast<unsigned>(cell_count(shape)));
  std::vector<double> cells(static_cast<std::size_t>(cell_count(shape)));
  for (double& cell : cells) cell = std::uniform_real_distribution(-size, size)(random);
  return Tensor::from_doubles(type, shape, cells);
}

/// Only ONNX Runtime has Inverse. For x = [a, b, c, d] the score is d / (ad - bc), with 4 added to a and to
/// d.
inline std::string with_inverse() {
  return model_from_text(
      R"(g (float[2,2] x) => (y) <float[2,2] four = {4, 0, 0, 4}, float[2,2] first = {1, 0, 0, 0}> {
    [shift] shifted = Add(x, four)
    [invert] inverse = com.microsoft.Inverse(shifted)
    [pick] picked = Mul(inverse, first)
    [sum] y = ReduceSum <keepdims = 0> (picked) })");
}

/// Convolutions are many times faster in onnx(). `image` goes through two, and then meets `other`.
inline std::string convolutions(double size = 0.1) {
  return model_from_text(R"(g (float[1,8,24,24] image, float[1,16] other) => (y) {
    [conv1] a = Conv(image, w1) [relu] b = Relu(a) [conv2] c = Conv(b, w2)
    [pool] d = GlobalAveragePool(c) [flatten] e = Flatten(d)
    [match] f = Mul(e, other) [sum] y = ReduceSum(f) })",
                         {{"w1", weights({32, 8, 3, 3}, size)}, {"w2", weights({16, 32, 3, 3}, size)}});
}

/// Verified, and with each node wherever it is fastest.
inline Program compile_with_parts(const std::string& model, CompileOptions options = {}) {
  options.model.onnx = OnnxUse::Auto;
  const Program program = compile_bytes(model, options);
  INFO(program.verification().value().text());
  CHECK(program.verification().value().verdict == Verdict::Verified);
  return program;
}

}  // namespace onnx2expr::testing
