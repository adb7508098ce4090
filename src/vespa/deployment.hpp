#pragma once

#include <cstdint>

/// What Vespa deploys, and where we start a new function to stay within it. docs/packages.md explains each.
namespace onnx2expr::vespa::deployment {

/// Vespa resolves 256 features deep. The rest is for the phase, the input and the user's own functions.
inline constexpr int kFunctionDepth = 240;
/// Deployment follows the longest path through all functions on its stack. That overflows at 1,800 to 2,200
/// steps, by how much of it the JVM has compiled. An operator, a pair of parentheses or a scalar function is
/// one step.
inline constexpr int kPathSteps = 1500;
/// Stages cost little, so where they can be used the margin is wider.
inline constexpr int kPathStepsToStage = 1300;
inline constexpr int kStepsPerFunction = 2;
inline constexpr int kStepsPerTensorFunction = 2;
inline constexpr int kStepsPerGenerate = 3;
/// The container evaluates on half as much stack, which matters only here.
inline constexpr int kStepsPerGenerateInContainer = 7;

/// A deeper program is split into stages of about this size.
inline constexpr int kStageDepth = 100;
inline constexpr int kStageSteps = 600;
/// Deployment takes quadratic time in the functions of a chain.
inline constexpr int kStagedFunctions = 10'000;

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

}  // namespace onnx2expr::vespa::deployment
