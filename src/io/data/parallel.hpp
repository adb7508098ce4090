#pragma once

#include <cstdint>
#include <functional>

namespace onnx2expr::io {

/// Calls `work(first, end)` on slices of about `grain` items, on at most `threads` threads (0 for all cores).
/// If several throw, the earliest slice's exception is the one that is passed on.
void for_slices(std::int64_t count, std::int64_t grain, int threads,
                const std::function<void(std::int64_t first, std::int64_t end)>& work);

/// The last step of a job, which takes its turn.
using Delivery = std::function<void()>;
using Job = std::function<Delivery()>;

/// Runs the jobs that `next` gives, until one is empty. One `next` and one delivery run at a time, both in
/// order, and the jobs run side by side. The first exception in that order is passed on, and ends the rest.
void run_in_order(int threads, const std::function<Job()>& next);

}  // namespace onnx2expr::io
