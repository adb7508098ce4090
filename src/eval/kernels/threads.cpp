#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "eval/kernels/kernel.hpp"

namespace onnx2expr::eval {

void spread(std::int64_t units, int threads, const std::function<void(Window)>& work) {
  using Range = tbb::blocked_range<std::int64_t>;
  const auto loop = [&] {
    tbb::parallel_for(Range(0, units), [&](const Range& range) { work({range.begin(), range.end()}); });
  };
  if (threads == 0 || threads >= tbb::this_task_arena::max_concurrency()) {
    // While it waits, the caller must not take up unrelated tasks: it may hold a lock that they need.
    tbb::this_task_arena::isolate(loop);
  } else {
    tbb::task_arena(threads).execute(loop);
  }
}

}  // namespace onnx2expr::eval
