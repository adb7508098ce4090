#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>

namespace onnx2expr::verify {

/// The same numbers for a seed on every platform. The standard's distributions differ between libraries; its
/// engines do not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// In (0, 1).
  double fraction() { return (static_cast<double>(engine_() >> 12) + 0.5) * 0x1p-52; }
  double between(double low, double high) { return low + (fraction() * (high - low)); }
  double whole_between(double low, double high) { return std::min(std::floor(between(low, high + 1)), high); }
  std::size_t position_below(std::size_t count) {
    return static_cast<std::size_t>(whole_between(0, static_cast<double>(count - 1)));
  }
  /// Bell-shaped, with mean 0 and variance 1.
  double bell() {
    double sum = 0;
    for (int term = 0; term < 3; ++term) sum += between(-1, 1);
    return sum;
  }
  /// A power of two from 2^`low` to 2^`high`, each as likely as the others.
  double magnitude(int low, int high) { return std::ldexp(1, static_cast<int>(whole_between(low, high))); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace onnx2expr::verify
