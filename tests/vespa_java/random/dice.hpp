#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2expr::testing::random {

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  std::uint32_t bits() { return static_cast<std::uint32_t>(engine_()); }
  /// Both ends included.
  int between(int low, int high) {
    return low + static_cast<int>(bits() % static_cast<unsigned>(high - low + 1));
  }
  bool chance(int percent) { return between(1, 100) <= percent; }
  /// From -4 to 4. Every type of cell but int8 holds it exactly.
  double quarter() { return between(-16, 16) / 4.0; }
  /// Never 0, and never a multiple of a quarter, so that a comparison with it has no ties.
  double weight() { return (2 * between(-50, 49) + 1) / 101.0; }

  template <typename Item>
  const Item& pick(const std::vector<Item>& items) {
    return items.at(bits() % items.size());
  }
  std::string word(std::initializer_list<std::string_view> words) {
    return std::string(words.begin()[bits() % words.size()]);
  }

 private:
  std::mt19937 engine_;
};

}  // namespace onnx2expr::testing::random
