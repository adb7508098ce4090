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

/// An exact one for a constant. Others are rounded up, so that few programs serve all documents.
Extent extent_of(const Outcome& outcome, bool is_constant);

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
