#include "timing.hpp"

#include <algorithm>
#include <ctime>
#include <limits>

namespace onnx2expr::vespa {
namespace {

/// Long enough to hide the clock's own cost, and short enough that some batches run undisturbed.
constexpr double kBatchNanoseconds = 1e6;

double thread_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

double time_batch(const Repeat& operation, std::size_t count) {
  const double start = thread_nanoseconds();
  operation(count);
  return thread_nanoseconds() - start;
}

std::size_t batch_size(const Repeat& operation) {
  operation(1);
  std::size_t count = 1;
  while (time_batch(operation, count) < kBatchNanoseconds) count *= 2;
  return count;
}

}  // namespace

std::vector<double> best_times(const std::vector<Repeat>& operations, int batches) {
  std::vector<std::size_t> counts(operations.size());
  std::ranges::transform(operations, counts.begin(), batch_size);

  std::vector<double> best(operations.size(), std::numeric_limits<double>::infinity());
  for (int batch = 0; batch < batches; ++batch) {
    for (std::size_t i = 0; i < operations.size(); ++i) {
      operations[i](1 + counts[i] / 8);  // The previous operation had the caches.
      best[i] = std::min(best[i], time_batch(operations[i], counts[i]) / static_cast<double>(counts[i]));
    }
  }
  return best;
}

}  // namespace onnx2expr::vespa
