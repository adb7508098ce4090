#include "eval/kernels/cellwise.hpp"

#include <algorithm>
#include <array>

namespace onnx2expr::eval {
namespace {

constexpr std::int64_t kStripBytes = 3072;
/// Where no input is copied, a strip need only be short enough to share among threads.
constexpr std::int64_t kLongStripCells = 16384;
constexpr auto kAccumulator = static_cast<std::int64_t>(kAccumulatorBytes);

}  // namespace

/// Left uninitialized: a small formula touches little of it.
struct CellwiseKernel::Strip {
  struct Copied {
    const std::byte* from;
    std::int64_t cells;
  };

  alignas(kCacheLine) std::array<std::array<std::byte, kStripBytes>, kMaxFormulaInputs> copies;
  alignas(kCacheLine) std::array<std::array<std::byte, kAccumulatorBytes>, kMaxTemporaries> temporaries;
  std::array<Source, kMaxFormulaInputs + kMaxTemporaries> sources;
  std::array<Copied, kMaxFormulaInputs> copied;
};

CellwiseKernel::CellwiseKernel(Spec spec)
    : outer_(std::move(spec.nest)),
      code_(assemble(spec.formula, outer_.buffers())),
      machine_(machine_for(spec.doubles)),
      inputs_(outer_.buffers()),
      cell_bytes_(spec.doubles ? 8 : 4) {
  outer_.validate(inputs_.size());
  const std::int64_t cells = outer_.count();
  const std::int64_t strip_cells = kStripBytes / cell_bytes_;
  const Nest::Loop columns = outer_.pop();
  const Nest::Loop rows = 2 * columns.size <= strip_cells && outer_.depth() > 0 ? outer_.pop() : Nest::Loop{};
  rows_ = rows.size;
  columns_ = columns.size;

  bool copies = false;
  for (std::size_t at = 0; at < inputs_.size(); ++at) {
    Input& input = inputs_[at];
    input.column_bytes = columns.strides[at] * cell_bytes_;
    input.row_bytes = rows_ > 1 ? rows.strides[at] * cell_bytes_ : columns_ * input.column_bytes;
    const bool is_direct = input.column_bytes == cell_bytes_ && input.row_bytes == columns_ * cell_bytes_;
    if (is_direct || cells == 1) continue;
    input.access = input.column_bytes == 0 && input.row_bytes == 0 ? Access::Uniform : Access::Copied;
    input.routine = plane_routine(plane_of(input, rows_, columns_));
    copies = copies || input.access == Access::Copied;
  }

  // Strips of equal size, so that the last is not left with a few cells.
  if (rows_ > 1) {
    strips_ = divide_up(rows_, strip_cells / columns_);
    strip_rows_ = divide_up(rows_, strips_);
    strip_columns_ = columns_;
    strips_ = divide_up(rows_, strip_rows_);
  } else {
    strip_columns_ = copies ? strip_cells : kLongStripCells;
    strips_ = divide_up(columns_, strip_columns_);
  }
  units_ = outer_.count() * strips_;
  cycles_ = code_.cycles * static_cast<double>(cells * cell_bytes_) / 32;
}

Plane CellwiseKernel::plane_of(const Input& input, std::int64_t rows, std::int64_t columns) const {
  const ByteLoop row_loop{rows, columns * cell_bytes_, input.row_bytes};
  if (input.column_bytes == cell_bytes_) return {{}, row_loop, columns * cell_bytes_};
  return {row_loop, {columns, cell_bytes_, input.column_bytes}, cell_bytes_};
}

void CellwiseKernel::prepare(std::size_t input, const std::byte* cells, std::int64_t rows,
                             std::int64_t columns, Strip& strip) const {
  const Input& plan = inputs_[input];
  if (plan.access == Access::Direct) {
    strip.sources[input] = {cells, ~std::size_t{0}};
    return;
  }
  // What does not change from strip to strip, such as a bias, is copied once.
  Strip::Copied& copied = strip.copied[input];
  if (copied.from == cells && copied.cells >= rows * columns) return;
  copied = {cells, rows * columns};
  std::byte* copy = strip.copies[input].data();
  if (plan.access == Access::Uniform) {
    const std::int64_t line = static_cast<std::int64_t>(kCacheLine) / cell_bytes_;
    plan.routine(plane_of(plan, 1, std::clamp(rows * columns, line, kAccumulator / cell_bytes_)), copy,
                 cells);
    strip.sources[input] = {copy, 0};
  } else {
    plan.routine(plane_of(plan, rows, columns), copy, cells);
    strip.sources[input] = {copy, ~std::size_t{0}};
  }
}

void CellwiseKernel::run(const Buffers& buffers, Window window) const {
  Strip strip;
  for (std::size_t input = 0; input < inputs_.size(); ++input) strip.copied[input].from = nullptr;
  for (std::size_t at = 0; at < code_.temporaries; ++at) {
    strip.sources[inputs_.size() + at] = {strip.temporaries[at].data(), 0};
  }
  if (units_ == 1) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      prepare(input, buffers.inputs[input], rows_, columns_, strip);
    }
    const auto cells = static_cast<std::size_t>(rows_ * columns_);
    return machine_(code_.instructions, strip.sources.data(), buffers.output, cells);
  }
  for_each_position(outer_, strips_, window, [&](const Cursor& at, std::int64_t position, Window strips) {
    for (std::int64_t each = strips.begin; each < strips.end; ++each) {
      const std::int64_t row = rows_ > 1 ? each * strip_rows_ : 0;
      const std::int64_t column = rows_ > 1 ? 0 : each * strip_columns_;
      const std::int64_t rows = std::min(strip_rows_, rows_ - row);
      const std::int64_t columns = std::min(strip_columns_, columns_ - column);
      for (std::size_t input = 0; input < inputs_.size(); ++input) {
        const std::int64_t offset =
            at[input] * cell_bytes_ + row * inputs_[input].row_bytes + column * inputs_[input].column_bytes;
        prepare(input, buffers.inputs[input] + offset, rows, columns, strip);
      }
      std::byte* output = buffers.output + ((position * rows_ + row) * columns_ + column) * cell_bytes_;
      machine_(code_.instructions, strip.sources.data(), output, static_cast<std::size_t>(rows * columns));
    }
  });
}

}  // namespace onnx2expr::eval
