#include "timing/timing.hpp"

#include <algorithm>
#include <ctime>
#include <limits>

namespace onnx2expr::timing {
namespace {

/// Long enough to hide the clock's own cost, and short enough that some batches run undisturbed.
constexpr double kBatchNanoseconds = 1e6;

double nanoseconds(Clock clock) {
  timespec now{};
  clock_gettime(clock == Clock::Thread ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

double time_batch(const Repeat& operation, std::size_t count, Clock clock) {
  const double start = nanoseconds(clock);
  operation(count);
  return nanoseconds(clock) - start;
}

std::size_t batch_size(const Repeat& operation) {
  operation(1);
  std::size_t count = 1;
  while (time_batch(operation, count, Clock::Thread) < kBatchNanoseconds) count *= 2;
  return count;
}

}  // namespace

std::vector<double> best_times(const std::vector<Repeat>& operations, int batches, Clock clock) {
  std::vector<std::size_t> counts(operations.size());
  std::ranges::transform(operations, counts.begin(), batch_size);

  std::vector<double> best(operations.size(), std::numeric_limits<double>::infinity());
  for (int batch = 0; batch < batches; ++batch) {
    for (std::size_t i = 0; i < operations.size(); ++i) {
      operations[i](1 + counts[i] / 8);  // The previous operation had the caches.
      best[i] =
          std::min(best[i], time_batch(operations[i], counts[i], clock) / static_cast<double>(counts[i]));
    }
  }
  return best;
}

}  // namespace onnx2expr::timing
