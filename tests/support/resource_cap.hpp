#pragma once

#include <sys/resource.h>

#include <algorithm>

namespace onnx2expr::testing {

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

/// While it lives, this process and each one that it starts can hold 2 GiB of memory, and take a minute more
/// of processor time. Past that an allocation fails, or the process is ended.
class ResourceCap {
 public:
  /// A sanitizer reserves terabytes at the start.
  static constexpr bool kCapsMemory = !kIsSanitized;

  ResourceCap() {
    rusage used{};
    getrusage(RUSAGE_SELF, &used);
    time_ = lower(RLIMIT_CPU, static_cast<rlim_t>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) + kSeconds);
    memory_ = lower(RLIMIT_DATA, kCapsMemory ? kBytes : RLIM_INFINITY);
  }
  ~ResourceCap() {
    setrlimit(RLIMIT_CPU, &time_);
    setrlimit(RLIMIT_DATA, &memory_);
  }
  ResourceCap(const ResourceCap&) = delete;
  ResourceCap& operator=(const ResourceCap&) = delete;

 private:
  /// Sanitized code runs about ten times slower.
  static constexpr rlim_t kSeconds = kIsSanitized ? 600 : 60;
  static constexpr rlim_t kBytes = rlim_t{2} << 30;

  /// Returns the earlier limit.
  static rlimit lower(decltype(RLIMIT_CPU) resource, rlim_t cap) {
    rlimit earlier{};
    getrlimit(resource, &earlier);
    const rlimit lowered{std::min(cap, earlier.rlim_cur), earlier.rlim_max};
    setrlimit(resource, &lowered);
    return earlier;
  }

  rlimit time_{};
  rlimit memory_{};
};

}  // namespace onnx2expr::testing
