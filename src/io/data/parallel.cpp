#include "io/data/parallel.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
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

void run_in_order(int threads, const std::function<Job()>& next) {
  std::mutex taking;
  std::int64_t taken = 0;
  bool is_exhausted = false;
  std::mutex delivering;
  std::condition_variable turn_changed;
  std::int64_t delivered = 0;
  std::exception_ptr failure;

  // Returns whether to go on.
  const auto run_one = [&] {
    std::unique_lock take(taking);
    if (is_exhausted) return false;
    const std::int64_t turn = taken++;
    Delivery delivery;
    try {
      is_exhausted = true;
      const Job job = next();
      is_exhausted = !job;
      take.unlock();
      if (job) delivery = job();
    } catch (...) {
      delivery = [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
      if (take.owns_lock()) take.unlock();
    }
    std::unique_lock deliver(delivering);
    turn_changed.wait(deliver, [&] { return delivered == turn; });
    try {
      if (delivery && !failure) delivery();
    } catch (...) {
      failure = std::current_exception();
    }
    ++delivered;
    turn_changed.notify_all();
    return !failure;
  };
  const int cores = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  for_slices(threads > 0 ? std::min(threads, cores) : cores, 1, threads, [&](std::int64_t, std::int64_t) {
    while (run_one()) {
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace onnx2expr::io
