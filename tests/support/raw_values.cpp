#include "support/raw_values.hpp"

#include <array>
#include <cmath>
#include <random>

namespace onnx2expr::testing {
namespace {

constexpr double kNow = 1.7e9;
constexpr double kDay = 86400;

class Draws {
 public:
  explicit Draws(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::int64_t limit) { return engine_() % static_cast<std::uint64_t>(limit); }
  /// From -1 to 1.
  double unit() { return (static_cast<double>(below(2'000'003)) / 1'000'001) - 1; }

 private:
  std::mt19937_64 engine_;
};

using Kind = double (*)(double unit);

constexpr std::array<Kind, 10> kFeatures{
    [](double unit) { return kNow + (unit * 1e4); },
    [](double unit) { return kNow + (unit * 1e6); },
    [](double unit) { return kDay * std::round((kNow / kDay) + (unit * 30)); },
    [](double unit) { return std::floor(std::pow(1e3, unit + 1)) - 1; },
    [](double unit) { return 12345.678 * (1 + (unit * 1e-5)); },
    [](double unit) { return unit * 1e-12; },
    [](double unit) { return unit * 1e12; },
    [](double unit) { return (unit * 4) - 17; },
    [](double unit) { return unit * 100; },
    [](double unit) { return unit; },
};

constexpr std::array<Kind, 9> kConstants{
    [](double /*unit*/) { return 0.0; },
    [](double /*unit*/) { return -kNow; },
    [](double /*unit*/) { return 60.0; },
    [](double /*unit*/) { return kDay; },
    [](double unit) { return (unit * 2) - 17; },
    [](double unit) { return (unit * 20) - 50; },
    [](double unit) { return unit * 1e-6; },
    [](double unit) { return unit; },
    [](double unit) { return unit; },
};

enum class Weights : std::uint8_t { Differences, Picks, Whole, Cancelling, Saturating, Tiny, Usual };

}  // namespace

std::vector<double> raw_features(std::uint64_t seed, std::int64_t count) {
  Draws draws(seed);
  const std::size_t kind = draws.below(kFeatures.size());
  const bool is_mixed = draws.below(6) == 0;
  std::vector<double> cells(count);
  for (double& cell : cells) {
    const Kind of_cell = kFeatures[is_mixed ? draws.below(kFeatures.size()) : kind];
    cell = of_cell(draws.unit());
  }
  return cells;
}

std::vector<double> awkward_weights(std::uint64_t seed, std::int64_t rows, std::int64_t columns) {
  using enum Weights;
  Draws draws(seed);
  const auto kind = std::array{Differences, Differences, Picks, Whole, Cancelling,
                               Saturating,  Tiny,        Usual, Usual, Usual}[draws.below(10)];
  const double unit = std::array{1.0, 1.0, 0.5, 3.0}[draws.below(4)];
  const double scale = kind == Saturating ? 20 : kind == Tiny ? 1e-9 : 1;
  std::vector<double> cells(rows * columns);
  for (std::int64_t column = 0; column < columns; ++column) {
    const auto at = [&](std::size_t row) -> double& { return cells[(row * columns) + column]; };
    if (kind == Differences || kind == Picks) {
      const std::size_t first = draws.below(rows);
      if (kind == Differences) at((first + 1) % rows) = -unit;
      at(first) = unit;
      continue;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      const double draw = draws.unit();
      at(row) = kind == Whole ? std::round(draw * 3) : draw * scale / std::sqrt(static_cast<double>(rows));
      if (kind == Cancelling && row % 2 == 1) at(row) = -at(row - 1) * (1 + (draw * 1e-5));
    }
  }
  return cells;
}

std::vector<double> awkward_constants(std::uint64_t seed, std::int64_t count) {
  Draws draws(seed);
  const Kind kind = kConstants[draws.below(kConstants.size())];
  std::vector<double> cells(count);
  for (double& cell : cells) cell = kind(draws.unit());
  return cells;
}

}  // namespace onnx2expr::testing
