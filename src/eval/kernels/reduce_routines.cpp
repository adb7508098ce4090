#include <algorithm>

#include "eval/kernels/reduce.hpp"
#include "eval/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eval/kernels/reduce_routines.cpp"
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

ReduceRoutine reduce_routine(ir::Aggregator aggregator, bool doubles) {
  return HWY_DYNAMIC_DISPATCH(choose_reduce)(aggregator, doubles);
}

}  // namespace onnx2expr::eval
#endif
