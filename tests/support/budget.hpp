#pragma once

#include <span>
#include <string>

#include "ir/program.hpp"

namespace onnx2expr::testing {

/// Holds an optimized program to the error budget of docs/optimizer.md. Gives the first cell that is too far
/// from the plain program's value in doubles, or "".
///
/// How far is too far comes from more runs in doubles, in which each step that rounds is off at random.
/// Nothing here asks the optimizer what it takes to be exact.
std::string beyond_budget(const ir::Program& optimized, const ir::Program& plain,
                          std::span<const Tensor> inputs);

}  // namespace onnx2expr::testing
