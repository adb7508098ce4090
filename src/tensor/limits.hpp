#pragma once

#include <cstdint>

/// The limits that docs/limits.md states. Past one, the job is refused before its memory is taken.
namespace onnx2expr::limits {

/// Cells in a tensor that is held in memory, here or in Vespa.
inline constexpr std::int64_t kCells = std::int64_t{1} << 30;
/// Cells in a tensor that is written out in expression text.
inline constexpr std::int64_t kLiteralCells = std::int64_t{1} << 25;
/// Steps of a recurrent layer, and rows of a determinant: each is written out.
inline constexpr std::int64_t kUnrolledSteps = 4096;
/// Axes of a tensor.
inline constexpr int kRank = 64;
/// Nodes in a model once its functions are inlined.
inline constexpr std::int64_t kModelNodes = 1'000'000;
/// Function calls and subgraphs inside each other.
inline constexpr int kGraphNesting = 100;
/// Subgraphs inside each other in a file, which is as deep as Protocol Buffers reads them in full.
inline constexpr int kSubgraphsInFile = 31;
/// Nodes of subgraphs, counted again for each turn of a Loop or a Scan.
inline constexpr std::int64_t kUnrolledNodes = 200'000;
/// Tensor operations that a whole model lowers to.
inline constexpr std::int64_t kOperations = std::int64_t{1} << 22;
/// Nesting of parentheses and calls in expression text that we read.
inline constexpr int kExpressionNesting = 1000;
/// In a file of LightGBM or XGBoost: features, classes or targets, nodes with the categories in their sets,
/// and nesting of JSON.
inline constexpr std::int64_t kTrainerFeatures = 1'000'000;
inline constexpr std::int64_t kTrainerTargets = 10'000;
inline constexpr std::int64_t kTrainerNodes = std::int64_t{1} << 24;
inline constexpr std::int64_t kTrainerNesting = 1000;

}  // namespace onnx2expr::limits
