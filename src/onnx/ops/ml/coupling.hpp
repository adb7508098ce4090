#pragma once

#include <cstdint>

#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {

/// Class probabilities [rows, classes] from those of the pairs (0,1), (0,2), ..., (1,2), ..., each of which
/// says how likely the pair's first class is. This is the iteration of Wu, Lin and Weng that libsvm runs. It
/// stops as early as libsvm does, since the converged values differ from the model's in the third digit.
Value couple_pairs(const Value& pair_probabilities, std::int64_t class_count);

}  // namespace onnx2expr::ops
