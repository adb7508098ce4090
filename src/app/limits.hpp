#pragma once

#include <cstddef>

/// The limits on an application's files that docs/limits.md states.
namespace onnx2expr::limits {

/// Bytes in a schema, a profile, an expression file or a query profile.
inline constexpr std::size_t kSourceBytes = std::size_t{128} << 20;
/// Blocks inside each other in a schema.
inline constexpr int kBlockNesting = 64;
/// Generations of schemas or profiles that inherit or import from each other.
inline constexpr std::size_t kGenerations = 100;
/// Calls of functions with arguments inside each other.
inline constexpr std::size_t kCallNesting = 100;
/// Bytes in the texts of all such calls and of their functions, counted again for each distinct call.
inline constexpr std::size_t kExpandedBytes = std::size_t{64} << 20;

}  // namespace onnx2expr::limits
