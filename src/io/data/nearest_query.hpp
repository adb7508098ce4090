#pragma once

#include <string>

#include "onnx2expr/profile.hpp"

namespace onnx2expr::io {

/// The body of a query, which is valid, with what it takes to find the documents that are nearest to
/// `vector`. The profile has `retrieval`. Conditions that the body has stay, as a filter.
std::string with_nearest_neighbors(std::string body, const RankProfile& profile, const Tensor& vector,
                                   int target_hits);

}  // namespace onnx2expr::io
