#include "eval/mapped/table.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace onnx2expr::eval::mapped {
namespace {

std::int64_t capacity_for(Row rows, int lengths) {
  const std::int64_t power = std::bit_ceil(static_cast<std::uint32_t>(std::max(rows, lengths > 3 ? 64 : 4)));
  if (lengths > 2) return std::countr_zero(static_cast<std::uint64_t>(power)) % 2 == 0 ? power : 2 * power;
  if (lengths == 2 || power == 4) return power;
  const std::int64_t step = std::max<std::int64_t>(8, power / 8);
  return divide_up(rows, step) * step;
}

template <class Cell>
void fill(const Table& table, std::span<const Outcome* const> outcomes, std::span<Cell> cells) {
  const Outcome& outcome = *outcomes[table.step];
  const auto rows = static_cast<std::size_t>(outcomes[table.along]->rows);
  const auto copy = [&](const auto& source, Cell padding) {
    const std::size_t start = std::min(table.round * rows, source.size());
    const std::size_t count = std::min(rows, source.size() - start);
    for (std::size_t row = 0; row < count; ++row) cells[row] = static_cast<Cell>(source[start + row]);
    std::ranges::fill(cells.subspan(count), padding);
  };
  switch (table.field) {
    case Table::Field::First: return copy(outcome.first, kNoRow);
    case Table::Field::Second: return copy(outcome.second, kNoRow);
    case Table::Field::Numbers: return copy(outcome.numbers, std::numeric_limits<Cell>::infinity());
    case Table::Field::Exists:
      std::ranges::fill(cells.first(rows), 1);
      std::ranges::fill(cells.subspan(rows), 0);
  }
}

}  // namespace

Extent exact_extent(const Outcome& outcome) { return {std::max(outcome.rows, 1), outcome.rounds}; }

Extent rounded_extent(const Outcome& outcome, int lengths) {
  return {capacity_for(outcome.rows, lengths), outcome.rounds + (outcome.rounds % 2)};
}

void fill_table(const Table& table, std::span<const Outcome* const> outcomes, std::span<float> cells) {
  fill(table, outcomes, cells);
}

void fill_table(const Table& table, std::span<const Outcome* const> outcomes, std::span<double> cells) {
  fill(table, outcomes, cells);
}

}  // namespace onnx2expr::eval::mapped
