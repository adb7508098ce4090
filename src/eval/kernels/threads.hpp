#pragma once

#include <cstdint>
#include <functional>

#include "eval/kernels/kernel.hpp"

namespace onnx2expr::eval {

/// Covers units 0 to `units` with windows, on up to `threads` threads; 0 means one for each core.
/// This is the library's one use of TBB, which ThreadSanitizer cannot follow: its build puts
/// tests/races/plain_threads.cpp in this function's place.
void spread(std::int64_t units, int threads, const std::function<void(Window)>& work);

}  // namespace onnx2expr::eval
