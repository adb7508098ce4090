#pragma once

#include <string_view>

#include "onnx2expr/data.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// The further input of `in_doubles`, a double. 0 gives the run in doubles. Any other value chooses one way
/// in which rounding could have gone.
inline constexpr std::string_view kRoundingInput = "onnx2expr: rounding";

/// In the name of each node that stops a run on values for which ONNX defines no result.
inline constexpr std::string_view kUndefined = "onnx2expr: undefined";

/// The model with the same outputs, but computing in doubles wherever ONNX Runtime can. Each node also runs
/// in its own type, which measures its rounding error, and `kRoundingInput` adds a random multiple of that to
/// each cell. A step that is exact for an input therefore stays exact. A node that cannot run in doubles has
/// the last bits of its operands and results moved instead.
///
/// `inputs` are any that the model runs on. They serve to try each operator in doubles.
load::Graph in_doubles(const Subject& subject, const NamedTensors& inputs);

}  // namespace onnx2expr::verify
