#pragma once

#include <cstdint>

#include "verify/documents.hpp"

namespace onnx2expr::verify {

/// Random inputs of modest size that are valid for the program, and the same for a seed on every platform.
/// A dense tensor has the shape `stacked(count, the input's shape)`.
io::Documents sample_documents(const ir::Program& program, std::int64_t count, std::uint64_t seed);

}  // namespace onnx2expr::verify
