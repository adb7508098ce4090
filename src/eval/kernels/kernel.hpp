#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "tensor/fail.hpp"

namespace onnx2expr::eval {

/// Some of a kernel's units of work. A cell's value never depends on how the units are split into windows.
struct Window {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// The output overlaps no input.
struct Buffers {
  const std::byte* const* inputs = nullptr;
  std::byte* output = nullptr;
  std::byte* scratch = nullptr;
};

inline constexpr std::size_t kMaxInputs = 32;
inline constexpr std::size_t kCacheLine = 64;

/// Covers units 0 to `units` with windows, on up to `threads` threads; 0 means one for each core.
/// This is the library's one use of TBB, which ThreadSanitizer cannot follow: its build puts
/// tests/races/plain_threads.cpp in this function's place.
void spread(std::int64_t units, int threads, const std::function<void(Window)>& work);

/// A loop over cells, configured once. Each kind has a `Spec`, and its constructor throws if that is wrong.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Allocates nothing, and may run on several threads for windows that do not overlap.
  virtual void run(const Buffers& buffers, Window window) const = 0;

  /// Runs every window, on up to `threads` threads if the work repays them. 0 means one for each core.
  void run_all(const Buffers& buffers, int threads) const {
    if (threads == 1 || units_ < 2 || cycles_ < kCyclesForThreads) {
      run(buffers, {0, units_});
    } else {
      spread(units_, threads, [&](Window window) { run(buffers, window); });
    }
  }

  /// A rough estimate for all the work.
  double cycles() const { return cycles_; }
  std::size_t scratch_bytes() const { return scratch_bytes_; }

  /// Less work than this is over before another thread wakes up.
  static constexpr double kCyclesForThreads = 400'000;

 protected:
  std::int64_t units_ = 1;
  double cycles_ = 0;
  std::size_t scratch_bytes_ = 0;
};

using KernelPointer = std::shared_ptr<const Kernel>;

inline void require(bool holds, std::string_view problem) {
  if (!holds) fail(ErrorKind::Unsupported, "cannot evaluate this: {}", problem);
}

template <class Kind>
KernelPointer configure(typename Kind::Spec spec) {
  return std::make_shared<const Kind>(std::move(spec));
}

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t unit) { return (count + unit - 1) / unit; }

template <class Cell>
const Cell* as(const std::byte* bytes) {
  return reinterpret_cast<const Cell*>(bytes);
}

template <class Cell>
Cell* as(std::byte* bytes) {
  return reinterpret_cast<Cell*>(bytes);
}

}  // namespace onnx2expr::eval
