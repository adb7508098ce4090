#pragma once

namespace onnx2expr::in_vespa {

/// Names the library of the ONNX Runtime on which `onnx()` runs. Without it, that is the one that Vespa was
/// linked to. Vespa binds its runtime when it is loaded, so a process has only one.
inline constexpr const char* kRuntimeVariable = "ONNX2EXPR_VESPA_RUNTIME";

/// Such as "1.29.0".
const char* runtime_version();

}  // namespace onnx2expr::in_vespa
