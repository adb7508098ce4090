#include "verify/parallel.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <exception>
#include <vector>

namespace onnx2expr::verify {

void for_slices(std::int64_t count, std::int64_t grain, int threads,
                const std::function<void(std::int64_t first, std::int64_t end)>& work) {
  if (count <= grain || threads == 1) {
    work(0, count);
    return;
  }
  std::vector<std::exception_ptr> failures(static_cast<std::size_t>((count + grain - 1) / grain));
  const auto run_slice = [&](std::size_t slice) {
    const std::int64_t first = static_cast<std::int64_t>(slice) * grain;
    try {
      work(first, std::min(first + grain, count));
    } catch (...) {
      failures[slice] = std::current_exception();
    }
  };
  const int cores = tbb::this_task_arena::max_concurrency();
  tbb::task_arena(threads > 0 ? std::min(threads, cores) : cores).execute([&] {
    tbb::parallel_for(std::size_t{0}, failures.size(), run_slice);
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace onnx2expr::verify
