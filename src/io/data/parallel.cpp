#include "io/data/parallel.hpp"

#include <algorithm>
#include <exception>
#include <vector>

#include "eval/kernels/kernel.hpp"

namespace onnx2expr::io {

void for_slices(std::int64_t count, std::int64_t grain, int threads,
                const std::function<void(std::int64_t first, std::int64_t end)>& work) {
  if (count <= grain || threads == 1) {
    work(0, count);
    return;
  }
  std::vector<std::exception_ptr> failures(static_cast<std::size_t>((count + grain - 1) / grain));
  const auto run_slice = [&](std::int64_t slice) {
    const std::int64_t first = slice * grain;
    try {
      work(first, std::min(first + grain, count));
    } catch (...) {
      failures[static_cast<std::size_t>(slice)] = std::current_exception();
    }
  };
  eval::spread(std::ssize(failures), std::max(threads, 0), [&](eval::Window slices) {
    for (std::int64_t slice = slices.begin; slice < slices.end; ++slice) run_slice(slice);
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace onnx2expr::io
