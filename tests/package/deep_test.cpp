#include <catch2/catch_test_macros.hpp>

#include "package/deep_models.hpp"
#include "support/models.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("a 200-layer MLP and a 12-layer transformer fit, and match ONNX Runtime") {
  check_matches_onnx_runtime(deep_mlp(200));
  check_matches_onnx_runtime(deep_transformer(12));
}

}  // namespace
}  // namespace onnx2expr::testing
