#include "eval/kernels/reduce.hpp"

#include <algorithm>

#include "eval/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eval/kernels/reduce.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "eval/kernels/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnx2expr::eval::HWY_NAMESPACE {
namespace {

using ir::Aggregator;

/// Max and min start from the first cell, as Vespa's do: a NaN there stays, and any other is passed over.
template <class T, Aggregator kAggregator>
struct Reducer {
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(kTag));
  static constexpr bool kSelects = kAggregator == Aggregator::Max || kAggregator == Aggregator::Min;
  using V = hn::Vec<decltype(kTag)>;

  template <class Vector>
  static HWY_INLINE Vector combine(Vector total, Vector next) {
    if constexpr (kAggregator == Aggregator::Sum) return hn::Add(total, next);
    if constexpr (kAggregator == Aggregator::Prod) return hn::Mul(total, next);
    if constexpr (kAggregator == Aggregator::Max) return first_or_larger(total, next);
    if constexpr (kAggregator == Aggregator::Min) return first_or_smaller(total, next);
  }

  template <class Tag>
  static HWY_INLINE T combine_lanes(Tag tag, hn::Vec<Tag> totals) {
    if constexpr (hn::MaxLanes(Tag()) == 1) {
      return hn::GetLane(totals);
    } else {
      const hn::Half<decltype(tag)> half;
      return combine_lanes(half, combine(hn::LowerHalf(half, totals), hn::UpperHalf(half, totals)));
    }
  }

  static HWY_INLINE T along_row(const T* cells, std::int64_t count) {
    const V neutral = hn::Set(kTag, kSelects ? cells[0] : kAggregator == Aggregator::Prod ? 1 : 0);
    V even = neutral;
    V odd = neutral;
    std::int64_t at = 0;
    for (; at + 2 * kLanes <= count; at += 2 * kLanes) {
      even = combine(even, hn::LoadU(kTag, cells + at));
      odd = combine(odd, hn::LoadU(kTag, cells + at + kLanes));
    }
    for (; at < count; at += kLanes) {
      even = combine(even, hn::LoadNOr(neutral, kTag, cells + at, static_cast<std::size_t>(count - at)));
    }
    return combine_lanes(kTag, combine(even, odd));
  }

  template <std::int64_t kVectors>
  static HWY_INLINE void down_columns(const Reduction& shape, const T* cells, T* output) {
    V totals[kVectors];
    HWY_UNROLL(4)
    for (std::int64_t at = 0; at < kVectors; ++at) totals[at] = hn::LoadU(kTag, cells + at * kLanes);
    for (std::int64_t step = 1; step < shape.count; ++step) {
      cells += shape.stride;
      HWY_UNROLL(4)
      for (std::int64_t at = 0; at < kVectors; ++at) {
        totals[at] = combine(totals[at], hn::LoadU(kTag, cells + at * kLanes));
      }
    }
    HWY_UNROLL(4)
    for (std::int64_t at = 0; at < kVectors; ++at) hn::StoreU(totals[at], kTag, output + at * kLanes);
  }

  static HWY_INLINE void down_few_columns(const Reduction& shape, const T* cells, T* output) {
    const auto columns = static_cast<std::size_t>(shape.columns);
    V total = hn::LoadN(kTag, cells, columns);
    for (std::int64_t step = 1; step < shape.count; ++step) {
      total = combine(total, hn::LoadN(kTag, cells + step * shape.stride, columns));
    }
    hn::StoreN(total, kTag, output, columns);
  }

  static void run(const Reduction& reduction, const std::byte* input, std::byte* results) {
    const Reduction shape = reduction;
    const T* cells = as<T>(input);
    T* output = as<T>(results);
    for (std::int64_t row = 0; row < shape.rows; ++row, cells += shape.row_stride, output += shape.columns) {
      if (shape.columns == 1 && shape.stride == 1) {
        *output = along_row(cells, shape.count);
      } else if (shape.columns < kLanes) {
        down_few_columns(shape, cells, output);
      } else {
        std::int64_t at = 0;
        for (; at + 4 * kLanes <= shape.columns; at += 4 * kLanes)
          down_columns<4>(shape, cells + at, output + at);
        for (; at < shape.columns; at += kLanes) {
          const std::int64_t first = std::min(at, shape.columns - kLanes);
          down_columns<1>(shape, cells + first, output + first);
        }
      }
    }
  }
};

template <class T>
ReduceRoutine choose_for(Aggregator aggregator) {
  switch (aggregator) {
    case Aggregator::Sum: return Reducer<T, Aggregator::Sum>::run;
    case Aggregator::Prod: return Reducer<T, Aggregator::Prod>::run;
    case Aggregator::Max: return Reducer<T, Aggregator::Max>::run;
    case Aggregator::Min: return Reducer<T, Aggregator::Min>::run;
    default: return nullptr;
  }
}

ReduceRoutine choose_reduce(Aggregator aggregator, bool doubles) {
  return doubles ? choose_for<double>(aggregator) : choose_for<float>(aggregator);
}

}  // namespace
}  // namespace onnx2expr::eval::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx2expr::eval {

HWY_EXPORT(choose_reduce);

ReduceKernel::ReduceKernel(Spec spec)
    : outer_(std::move(spec.nest)),
      whole_{.count = spec.count, .stride = spec.stride},
      routine_(HWY_DYNAMIC_DISPATCH(choose_reduce)(spec.aggregator, spec.doubles)),
      cell_bytes_(spec.doubles ? 8 : 4) {
  constexpr std::int64_t kUnitCells = 32768;
  constexpr std::int64_t kUnitColumns = 1024;
  require(routine_ != nullptr, "the reduce kernel knows sum, prod, max and min");
  require(spec.count >= 1, "a reduction needs cells");
  outer_.validate(1);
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
#endif
