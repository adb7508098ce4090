#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace onnx2expr::timing {

/// Runs one operation the given number of times.
using Repeat = std::function<void(std::size_t)>;

/// This thread's CPU time, which other processes hardly disturb, or the time on the wall.
enum class Clock : std::uint8_t { Thread, Wall };

/// Nanoseconds for each operation, in its best batch. The operations take turns, so
/// that a busy spell on the machine hits them all.
std::vector<double> best_times(const std::vector<Repeat>& operations, int batches,
                               Clock clock = Clock::Thread);

}  // namespace onnx2expr::timing
