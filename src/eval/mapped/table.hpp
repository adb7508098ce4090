#pragma once

#include <cstdint>
#include <span>

#include "eval/mapped/steps.hpp"

namespace onnx2expr::eval::mapped {

/// What a dense program knows in advance of one step.
struct Extent {
  /// The size of the axis that holds its rows, the last of which may be padding.
  std::int64_t capacity = 1;
  int rounds = 0;

  auto operator<=>(const Extent&) const = default;
};

Extent exact_extent(const Outcome& outcome);
/// Rounded up, so that few programs serve all documents. The more `lengths` vary between documents, the
/// fewer sizes each gets: four for each doubling, then the powers of 2, and then those of 4.
Extent rounded_extent(const Outcome& outcome, int lengths);

/// A vector that a step hands to the dense program, with a cell for each row of `along`.
struct Table {
  enum class Field : std::uint8_t { Exists, First, Second, Numbers };

  StepId step = 0;
  Field field = Field::Exists;
  StepId along = 0;
  int round = 0;

  auto operator<=>(const Table&) const = default;
};

/// Fills the padding too: with 0 for Exists, infinity for Numbers, and otherwise -1.
void fill_table(const Table& table, std::span<const Outcome* const> outcomes, std::span<float> cells);
void fill_table(const Table& table, std::span<const Outcome* const> outcomes, std::span<double> cells);

}  // namespace onnx2expr::eval::mapped
