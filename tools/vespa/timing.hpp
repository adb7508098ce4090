#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace onnx2expr::vespa {

/// Runs one operation the given number of times.
using Repeat = std::function<void(std::size_t)>;

/// Nanoseconds of this thread's CPU time for each operation, in its best batch. The operations take turns, so
/// that a busy spell on the machine hits them all.
std::vector<double> best_times(const std::vector<Repeat>& operations, int batches);

}  // namespace onnx2expr::vespa
