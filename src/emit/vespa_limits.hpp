#pragma once

#include <cstdint>

/// What Vespa deploys, and where we start a new function to stay within it. docs/packages.md explains each.
namespace onnx2expr::emit::vespa_limits {

/// Vespa resolves 256 features deep. The rest is for the phase, the input and the user's own functions.
inline constexpr int kFunctionDepth = 240;
/// Operations on the longest path through all functions. Deployment follows that path on its stack.
inline constexpr int kPathLength = 1400;
/// A call from one function to the next takes as much of that stack as this many operations.
inline constexpr int kPathPerFunction = 2;

/// Both of Vespa's parsers recurse on nesting.
inline constexpr int kNestingToCut = 100;
inline constexpr int kNesting = 500;
/// The time of a deployment doubles with each tensor function nested in one expression.
inline constexpr int kTensorNestingToCut = 14;
inline constexpr int kTensorNesting = 26;
/// A long sum takes quadratic time in Java's parser and in LLVM.
inline constexpr std::int64_t kTermsToCut = 4096;
/// Operations and operands in the text of all functions.
inline constexpr std::int64_t kTerms = std::int64_t{1} << 25;
/// The schema's lexer matches no deeper braces. An expression in a file of its own has no such limit.
inline constexpr int kBraces = 3;

/// The default of the configuration server.
inline constexpr std::int64_t kPackageBytes = std::int64_t{8} << 30;

}  // namespace onnx2expr::emit::vespa_limits
