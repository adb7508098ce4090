#pragma once

#include <cstddef>
#include <cstdint>

namespace onnx2expr::eval {

/// Runs of fewer bytes than this cost more for each run than for each byte.
inline constexpr std::int64_t kShortRun = 256;

/// A loop with its strides in bytes.
struct ByteLoop {
  std::int64_t size = 1;
  std::int64_t to = 0;
  std::int64_t from = 0;
};

/// Two loops over runs of consecutive bytes.
struct Plane {
  ByteLoop rows;
  ByteLoop columns;
  std::int64_t run = 0;
};

using PlaneRoutine = void (*)(const Plane& plane, std::byte* to, const std::byte* from);
/// The best routine on this processor for planes with this one's run and strides, and any sizes.
PlaneRoutine plane_routine(const Plane& plane);

/// Writes `count` copies of a run, one after another.
using RepeatRoutine = void (*)(std::byte* to, const std::byte* from, std::int64_t run, std::int64_t count);
RepeatRoutine repeat_routine();

/// Writes one run for each offset, one after another: the run at that many bytes past `from`, or zeros for
/// `kMissing`.
using PickRoutine = void (*)(std::byte* to, const std::byte* from, std::int64_t run,
                             const std::int64_t* offsets, std::int64_t count);
inline constexpr std::int64_t kMissing = INT64_MIN;
PickRoutine pick_routine(std::int64_t run);

}  // namespace onnx2expr::eval
