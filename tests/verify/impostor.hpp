#pragma once

#include <string>
#include <string_view>

#include "onnx2expr/onnx2expr.hpp"

namespace onnx2expr::testing {

Program unverified(std::string_view source, const ModelOptions& options = {}, int opset = 23);

/// Verifies one model's program, on seeded documents, as if it had been compiled from another.
Report verify_impostor_bytes(const std::string& bytes, const std::string& impostor,
                             const ModelOptions& options = {});
Report verify_impostor(std::string_view source, std::string_view impostor, const ModelOptions& options = {});

/// Also checks that only the one verdict uses the word "verified".
void check_verdict(const Report& report, Verdict verdict);

}  // namespace onnx2expr::testing
