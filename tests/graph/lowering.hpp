#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {

using Catch::Matchers::ContainsSubstring;

/// `Lowered::values` must not be used, since the model is gone.
inline graph::Lowered lowered(std::string_view source, const ModelOptions& options = {}) {
  return ops::lower_in_detail(load::load_bytes(model_from_text(source)), options);
}

inline std::string refused(std::string_view source, const ModelOptions& options = {}) {
  return refusal(model_from_text(source), options);
}

}  // namespace onnx2expr::testing
