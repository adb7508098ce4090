#pragma once

#include <cstdint>
#include <functional>

namespace onnx2expr::io {

/// Calls `work(first, end)` on slices of about `grain` items, on at most `threads` threads (0 for all cores).
/// If several throw, the earliest slice's exception is the one that is passed on.
void for_slices(std::int64_t count, std::int64_t grain, int threads,
                const std::function<void(std::int64_t first, std::int64_t end)>& work);

}  // namespace onnx2expr::io
