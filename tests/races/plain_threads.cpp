// `spread` for ThreadSanitizer. TBB's library is not instrumented, so its hand-overs would show as races, and
// suppressing those would hide ours. Here the sanitizer sees just what `spread` promises: each window comes
// after the call and before the return, and in no order with the others, however many cores there are.
#include <algorithm>
#include <future>
#include <vector>

#include "eval/kernels/kernel.hpp"

void onnx2expr::eval::spread(std::int64_t units, int threads, const std::function<void(Window)>& work) {
  constexpr int kCores = 4;
  const std::int64_t count = std::min<std::int64_t>(units, threads == 0 ? kCores : threads);
  std::vector<std::future<void>> runs;
  for (std::int64_t part = 0; part < count; ++part) {
    const Window window{units * part / count, units * (part + 1) / count};
    runs.push_back(std::async(std::launch::async, std::cref(work), window));
  }
  for (std::future<void>& run : runs) run.get();
}
