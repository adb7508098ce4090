#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <string_view>
#include <utility>

namespace onnx2expr::eval {

/// Fine, or what is wrong with a kernel's specification.
using Status = std::expected<void, std::string_view>;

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

/// A loop over cells, configured once. Each kind has a `Spec`, and a static `validate` for it.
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
      run_on_threads(buffers, threads);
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

 private:
  void run_on_threads(const Buffers& buffers, int threads) const;
};

using KernelPointer = std::shared_ptr<const Kernel>;

/// Throws the problem, if there is one.
void require(Status status);

template <class Kind>
KernelPointer configure(typename Kind::Spec spec) {
  require(Kind::validate(spec));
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
