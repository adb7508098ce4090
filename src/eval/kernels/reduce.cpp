#include "eval/kernels/reduce.hpp"

#include <algorithm>

namespace onnx2expr::eval {

Status ReduceKernel::validate(const Spec& spec) {
  if (reduce_routine(spec.aggregator, spec.doubles) == nullptr) {
    return std::unexpected("the reduce kernel knows sum, prod, max and min");
  }
  if (spec.count < 1) return std::unexpected("a reduction needs cells");
  return spec.nest.validate(1);
}

ReduceKernel::ReduceKernel(Spec spec)
    : outer_(std::move(spec.nest)),
      whole_{.count = spec.count, .stride = spec.stride},
      routine_(reduce_routine(spec.aggregator, spec.doubles)),
      cell_bytes_(spec.doubles ? 8 : 4) {
  constexpr std::int64_t kUnitCells = 32768;
  constexpr std::int64_t kUnitColumns = 1024;
  cycles_ = static_cast<double>(outer_.count() * spec.count * cell_bytes_) / 16;
  if (outer_.depth() > 0 && outer_.stride(outer_.depth() - 1, 0) == 1) whole_.columns = outer_.pop().size;
  // A long row is split instead, and each part must take the same path: none is left with a single column.
  const Nest::Loop rows = whole_.columns < 2 * kUnitColumns ? outer_.pop() : Nest::Loop{1, {0}};
  whole_.rows = rows.size;
  whole_.row_stride = rows.strides[0];
  unit_size_ = whole_.rows > 1 ? divide_up(kUnitCells, whole_.columns * spec.count) : kUnitColumns;
  parts_ = whole_.rows > 1 ? divide_up(whole_.rows, unit_size_)
                           : std::max<std::int64_t>(1, whole_.columns / unit_size_);
  units_ = outer_.count() * parts_;
}

void ReduceKernel::run(const Buffers& buffers, Window window) const {
  if (units_ == 1) return routine_(whole_, buffers.inputs[0], buffers.output);
  for_each_position(outer_, parts_, window, [&](const Cursor& at, std::int64_t position, Window parts) {
    const bool by_rows = whole_.rows > 1;
    const std::int64_t first = parts.begin * unit_size_;
    Reduction part = whole_;
    std::int64_t& size = by_rows ? part.rows : part.columns;
    size = (parts.end == parts_ ? size : parts.end * unit_size_) - first;
    const std::int64_t from = at[0] + first * (by_rows ? whole_.row_stride : 1);
    const std::int64_t to = position * whole_.rows * whole_.columns + first * (by_rows ? whole_.columns : 1);
    routine_(part, buffers.inputs[0] + from * cell_bytes_, buffers.output + to * cell_bytes_);
  });
}

}  // namespace onnx2expr::eval
