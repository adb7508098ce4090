#pragma once

#include <cstdint>
#include <vector>

#include "onnx/graph/lower.hpp"

/// How a program's score follows from its outputs.
namespace onnx2expr::verify {

/// The score of each document. `outputs` has, for each output, the cells of each document in turn.
std::vector<double> scores_from(const std::vector<std::vector<double>>& outputs,
                                const graph::Lowered& lowered, std::int64_t documents);

/// The type that says how exact the score can be: the coarsest that it reads.
ElementType score_type(const graph::Lowered& lowered);

}  // namespace onnx2expr::verify
