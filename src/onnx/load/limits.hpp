#pragma once

#include <cstdint>

/// The loader's share of the limits that docs/limits.md states.
namespace onnx2expr::limits {

/// Nodes in a model once its functions are inlined.
inline constexpr std::int64_t kModelNodes = 1'000'000;
/// Function calls and subgraphs inside each other.
inline constexpr int kGraphNesting = 100;
/// Subgraphs inside each other in a file, which is as deep as Protocol Buffers reads them in full.
inline constexpr int kSubgraphsInFile = 31;

}  // namespace onnx2expr::limits
