#pragma once

#include <sys/resource.h>

namespace onnx2expr::testing {

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define ONNX2EXPR_SANITIZED
#endif
#endif

/// While it lives, this process and each one that it starts can take 2 GiB of memory and a minute of
/// processor time more. Past that an allocation fails, or the process is ended.
class ResourceCap {
 public:
  ResourceCap() {
    rusage used{};
    getrusage(RUSAGE_SELF, &used);
    lower(RLIMIT_CPU, static_cast<rlim_t>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) + kSeconds, time_);
    getrlimit(RLIMIT_DATA, &memory_);
// A sanitizer reserves terabytes at the start.
#ifndef ONNX2EXPR_SANITIZED
    lower(RLIMIT_DATA, kBytes, memory_);
#endif
  }
  ~ResourceCap() {
    setrlimit(RLIMIT_CPU, &time_);
    setrlimit(RLIMIT_DATA, &memory_);
  }
  ResourceCap(const ResourceCap&) = delete;
  ResourceCap& operator=(const ResourceCap&) = delete;

 private:
  static constexpr rlim_t kSeconds = 60;
  static constexpr rlim_t kBytes = rlim_t{2} << 30;

  static void lower(decltype(RLIMIT_CPU) resource, rlim_t cap, rlimit& earlier) {
    getrlimit(resource, &earlier);
    const rlimit lowered{cap < earlier.rlim_cur ? cap : earlier.rlim_cur, earlier.rlim_max};
    setrlimit(resource, &lowered);
  }

  rlimit time_{};
  rlimit memory_{};
};

}  // namespace onnx2expr::testing
