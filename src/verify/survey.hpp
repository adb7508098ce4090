#pragma once

#include <cstdint>
#include <vector>

#include "expr/program.hpp"

namespace onnx2expr::verify {

/// Each node under the program's outputs.
std::vector<expr::Expr> output_nodes(const expr::Program& program);

/// The most float cells that the program adds into one value.
std::int64_t longest_float_sum(const expr::Program& program);

}  // namespace onnx2expr::verify
