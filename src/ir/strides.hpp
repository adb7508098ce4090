#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::ir {

/// `floor(position / divisor) % size * stride`, for the position along an axis.
struct Stride {
  int axis = 0;
  std::int64_t divisor = 1;
  std::int64_t size = 1;
  std::int64_t stride = 0;
};

/// The terms that add up to each entry of a row-major table, less its first: what reshapes, slices, tiles and
/// windows come to. The axes are in order, and each one's terms go from fast to slow. An axis may end before
/// its slowest term has come round. Empty if there are no such terms.
std::optional<std::vector<Stride>> strides_in(std::span<const std::int64_t> table, const Shape& shape);

}  // namespace onnx2expr::ir
